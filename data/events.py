"""Stream hit files as events, and split them into training and test events.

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
