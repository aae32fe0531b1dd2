"""Stream hit files as events, split them, and put them in an order that says nothing about their labels.

A batch is a frame of whole events, each with its rows together and a number of its own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.data.hits import read_hits
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError

BATCH_ROWS = 2**18
# Smaller events may be alike by chance.
_DISTINCTIVE_HITS = 5


def event_sizes(hits: pl.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return a batch's event numbers, and how many hits each has."""
    runs = hits["event"].rle().struct.unnest()
    return runs["value"].to_numpy(), runs["len"].to_numpy().astype(np.int64)


def keep_events(hits: pl.DataFrame, keep: NDArray[np.bool_]) -> pl.DataFrame:
    """Filter a batch by one flag per event."""
    return hits if keep.all() else hits.filter(np.repeat(keep, event_sizes(hits)[1]))


def read_events(
    paths: Sequence[Path], *, labelled: bool, options: Mapping[str, Any], progress: Progress, stage: str, **reading: Any
) -> Iterator[pl.DataFrame]:
    """Yield batches from many files, all with the first file's columns and types. `reading` goes to `read_hits`.

    An event whose number an earlier file used is another event, and gets a new number. The exception is a file that
    opens with the event that closed a file of several, and goes on with new numbers: that is one event, cut in two.
    """
    used = _EventNumbers()
    yield from _pooled(_read_files(paths, used, progress, stage, labelled=labelled, options=options, **reading))
    if used.repeated is not None:
        progress.note(
            f"Event numbers such as {used.repeated} stand in several files, and were taken as different events. "
            "If they are parts of one event, give the files in their order, or join them first."
        )


def _pooled(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small batches. A split takes its share of each, so with an event to a file it would not be random."""
    waiting, rows = [], 0
    for hits in batches:
        waiting.append(hits)
        rows += hits.height
        if rows >= BATCH_ROWS // 2:
            yield pl.concat(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pl.concat(waiting)


def _read_files(
    paths: Sequence[Path], used: "_EventNumbers", progress: Progress, stage: str, **reading: Any
) -> Iterator[pl.DataFrame]:
    schema: pl.Schema | None = None
    unfinished: pl.DataFrame | None = None
    for done, path in enumerate(paths):
        progress.update(stage, done, len(paths))
        batches = read_hits(path, **reading)
        held = next(batches)
        schema = schema or held.schema
        if differing := sorted(set(schema) ^ set(held.columns)):
            raise InputError(
                f"{path.name} and {paths[0].name} differ in the columns {', '.join(differing)}. "
                f"To leave one out, give --column {differing[0]}=none."
            )
        held = held.cast(schema)
        continued = unfinished is not None and unfinished["event"][0] == held["event"][0] and used.are_free(held)
        if unfinished is not None:
            if continued:
                held = pl.concat([unfinished, held])
            else:
                yield used.claim(unfinished)
        several = continued
        for hits in batches:
            yield used.claim(held)
            held, several = hits.cast(schema), True
        last_size = int(event_sizes(held)[1][-1])
        unfinished = None
        if done + 1 < len(paths) and (several or last_size < held.height):
            held, unfinished = held.head(held.height - last_size), held.tail(last_size)
        if held.height:
            yield used.claim(held)
    progress.update(stage, len(paths), len(paths))


class _EventNumbers:
    def __init__(self) -> None:
        self._used: set[int] = set()
        self._next = 0
        self.repeated: int | None = None  # a number that had to be replaced

    def are_free(self, hits: pl.DataFrame) -> bool:
        return self._used.isdisjoint(event_sizes(hits)[0].tolist())

    def claim(self, hits: pl.DataFrame) -> pl.DataFrame:
        """Keep a batch's event numbers if all are free, and otherwise number it on from the highest so far."""
        numbers, sizes = event_sizes(hits)
        if not self.are_free(hits):
            if self.repeated is None:
                self.repeated = min(self._used.intersection(numbers.tolist()))
            numbers = self._next + np.arange(len(numbers))
            hits = hits.with_columns(event=np.repeat(numbers, sizes))
        self._used.update(numbers.tolist())
        self._next = max(self._next, int(numbers.max()) + 1)
        return hits


def fingerprints(hits: pl.DataFrame) -> list[int | None]:
    """Hash each event's energies and positions, in any row order, to know it again under another number."""
    sizes = event_sizes(hits)[1]
    hashes = hits.select(pl.col("E", "posx", "posy", "posz").cast(pl.Float32)).hash_rows().to_numpy()
    sums = np.add.reduceat(hashes, np.cumsum(sizes) - sizes).tolist()
    return [total if size >= _DISTINCTIVE_HITS else None for total, size in zip(sums, sizes, strict=True)]


class EventSplitter:
    """Choose a random fraction of a stream's events for testing, exact to one event. Copies go the same way.

    Of three events or more, two at least are tested: one for each leaderboard.
    """

    def __init__(self, test_fraction: float, rng: np.random.Generator) -> None:
        self._fraction, self._rng = test_fraction, rng
        self._is_test: dict[int | None, bool] = {}
        self._events = self._test_events = 0
        self.copies = 0

    def split(self, hits: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return a batch's training and test events."""
        keys = [self._rng.integers(2**63).item() if key is None else key for key in fingerprints(hits)]
        fresh = [key for key in dict.fromkeys(keys) if key not in self._is_test]
        self.copies += len(keys) - len(fresh)
        self._events += len(fresh)
        wanted = max(math.ceil(round(self._events * self._fraction, 9)), min(2, self._events - 1))
        quota = wanted - self._test_events
        self._test_events += quota
        self._is_test.update(zip(fresh, (self._rng.permutation(len(fresh)) < quota).tolist(), strict=True))
        is_test = np.array([self._is_test[key] for key in keys])
        return keep_events(hits, ~is_test), keep_events(hits, is_test)


class EventStore:
    """Events parked in a new scratch folder, a file to a column, to be read back in any order."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._types: dict[str, np.dtype[Any]] = {}
        self._numbers: list[NDArray[np.int64]] = []
        self._sizes: list[NDArray[np.int64]] = []
        self.fingerprints: set[int | None] = set()

    def __len__(self) -> int:
        return sum(map(len, self._sizes))

    @property
    def numbers(self) -> NDArray[np.int64]:
        return np.concatenate(self._numbers)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.concatenate(self._sizes)

    def add(self, hits: pl.DataFrame) -> None:
        if hits.is_empty():
            return
        self._folder.mkdir(exist_ok=True)
        for column in hits:
            values = column.to_numpy()
            self._types[column.name] = values.dtype
            with (self._folder / column.name).open("ab") as file:
                file.write(values.data)
        numbers, sizes = event_sizes(hits)
        self._numbers.append(numbers.copy())
        self._sizes.append(sizes)
        self.fingerprints.update(key for key in fingerprints(hits) if key is not None)

    def read(self, order: NDArray[np.intp]) -> Iterator[pl.DataFrame]:
        """Yield batches of the events at these places in the store."""
        sizes = self.sizes
        starts = np.cumsum(sizes) - sizes
        batch_of_event = np.cumsum(sizes[order]) // BATCH_ROWS
        for events in np.split(order, np.flatnonzero(np.diff(batch_of_event)) + 1):
            runs = list(zip(starts[events].tolist(), sizes[events].tolist(), strict=True))
            yield pl.DataFrame({name: self._read_column(name, runs) for name in self._types})

    def _read_column(self, name: str, runs: list[tuple[int, int]]) -> NDArray[Any]:
        values = np.empty(sum(size for _, size in runs), self._types[name])
        filled = 0
        with (self._folder / name).open("rb") as file:
            for start, size in runs:
                file.seek(start * values.itemsize)
                file.readinto(values[filled : filled + size].data)
                filled += size
        return values


def sort_by_position(hits: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Sort each event's hits by z, x and y, and recompute `hit_number` and `N`. Chance breaks ties, not input order."""
    sizes = event_sizes(hits)[1]
    firsts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    positions = (_sortable(hits[name].cast(pl.Float32).to_numpy()) for name in ("posz", "posx", "posy"))
    order = _order_by(firsts, *positions, _sortable(rng.random(hits.height, np.float32)))
    counters = {"hit_number": np.arange(hits.height) - firsts, "N": np.repeat(sizes, sizes)}
    return hits.select("event", **counters).hstack(hits.drop("event", *counters, strict=False)[order])


def _sortable(values: NDArray[np.float32]) -> NDArray[np.int32]:
    """Return integers that stand in the order of the floats."""
    bits = (values + 0).view(np.int32)  # the sum turns -0.0 into 0.0
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _order_by(*keys: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    """Order rows by 32-bit keys, the first foremost.

    Each key is packed with its row's place, since NumPy sorts plain integers with vector instructions: all the passes
    take a third of the time of one sort that compares rows.
    """
    order = places = np.arange(len(keys[0]))
    for key in reversed(keys):
        packed = key.take(order).astype(np.int64) << 32 | places
        packed.sort()
        order = order.take(packed & 0xFFFFFFFF)
    return order


def issue_ids(batches: Iterable[pl.DataFrame], *, first_event: int = 0, first_id: int = 0) -> Iterator[pl.DataFrame]:
    """Number events and hits consecutively. Sort and shuffle them first."""
    for hits in batches:
        hits = hits.with_columns(
            pl.col("event").rle_id().cast(pl.Int64) + first_event, uniqueID=pl.int_range(pl.len()) + first_id
        )
        first_event, first_id = hits["event"][-1] + 1, first_id + hits.height
        yield hits
