"""Align a submission's rows with the truth's, by an index of the ids that is built when a bundle is prepared."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from caloarena.scorer.ahead import map_ahead
from caloarena.scorer.errors import BundleError, InputError, SubmissionError
from caloarena.scorer.hash_table import Ids, Slots, build_slots, look_up
from caloarena.scorer.tables.columns import EXAMPLES, Field, Kind, counted
from caloarena.scorer.tables.faults import ROUNDING_ADVICE
from caloarena.scorer.tables.reader import read_batches, read_table
from caloarena.scorer.task import Table

# A file with this many rows too many is refused without being read to its end.
_SURPLUS_ROWS = 1_000_000
_UNKNOWN_SAMPLE = 1000


@dataclass(frozen=True)
class IdIndex:
    """Distinct 64-bit ids, and a hash table of their positions. Consecutive ids need no table."""

    name: str
    _ids: Ids | range
    _slots: Slots | None = None
    _building: ClassVar = Lock()  # or each thread's first look-up would build the table

    @classmethod
    def counting(cls, count: int, name: str) -> Self:
        """Index the ids from 0 up, without holding them."""
        return cls(name, range(count), np.empty(0, np.int32))

    @classmethod
    def build(cls, ids: ArrayLike, name: str) -> Self:
        ids = np.ascontiguousarray(ids).astype(np.int64, casting="same_kind", copy=False)
        if len(ids) and int(ids[-1]) - int(ids[0]) == len(ids) - 1 and (ids[1:] > ids[:-1]).all():
            return cls(name, ids, np.empty(0, np.int32))
        ordered = np.sort(ids)
        if len(twice := np.unique(ordered[1:][ordered[1:] == ordered[:-1]])):
            raise InputError(
                f"{name} must be unique, but has {counted(len(twice), 'repeated id')} ({list_ids(twice)})."
            )
        return cls(name, ids)

    def save(self, folder: Path) -> None:
        np.save(folder / f"{self.name}.npy", self.ids)
        np.save(folder / f"{self.name}_slots.npy", self.slots)

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(name, load_array(folder, name), load_array(folder, f"{name}_slots"))

    def __len__(self) -> int:
        return len(self._ids)

    @cached_property
    def ids(self) -> Ids:
        return self.between(0, len(self))

    @cached_property
    def slots(self) -> Slots:
        """Built at the first look-up, which a submission in the order of the ids never needs."""
        return build_slots(self.ids) if self._slots is None else self._slots

    def between(self, start: int, stop: int) -> Ids:
        """Return the ids at these positions."""
        ids = self._ids[start:stop]
        return np.arange(ids.start, ids.stop) if isinstance(ids, range) else ids

    def locate(self, ids: Ids) -> NDArray[np.intp]:
        """Return each id's position, or -1 where it is unknown."""
        with self._building:
            slots = self.slots
        if not len(slots):
            offsets = ids - self._ids[0]
            return np.where((offsets >= 0) & (offsets < len(self)), offsets, -1)
        return look_up(ids, self.ids, slots)

    def read(self, submission: Table, fields: Sequence[Field]) -> pl.DataFrame:
        """Read a submission's numeric fields, with its rows in the order of the ids."""
        with closing(read_batches(submission, [Field(self.name, Kind.ID), *fields], submission=True)) as batches:
            return self.align(batches)

    def align(self, batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """Put the other columns in the order of the id column, in which every id must stand exactly once."""
        alignment = _Alignment(self)
        return alignment.checked(list(map_ahead(alignment.place, alignment.numbered(batches))))

    def align_solution(self, solution: pl.DataFrame) -> pl.DataFrame:
        """Do as `align` does, for an organizer's corrected truth."""
        try:
            return self.align([solution])
        except SubmissionError as error:
            raise InputError(str(error).replace("The submission", "The solution", 1)) from None


@dataclass(frozen=True)
class _Placed:
    """Where a batch's known ids belong: a slice if they are in the index's order, which needs no look-up."""

    places: slice | NDArray[np.int32]
    unknown_count: int
    first_unknown: Ids


class _Alignment:
    """A submission's columns, as its batches are put in place."""

    def __init__(self, index: IdIndex) -> None:
        self.index = index
        self.columns: dict[str, NDArray[Any]] = {}
        self.rows = 0

    def numbered(self, batches: Iterable[pl.DataFrame]) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yield each batch with the number of rows before it."""
        for batch in batches:
            start, self.rows = self.rows, self.rows + batch.height
            if self.rows > 2 * len(self.index) + _SURPLUS_ROWS:
                raise SubmissionError(
                    f"The submission has more than {start or self.rows - 1:,} rows, "
                    f"but there are only {len(self.index):,} ids. Give each {self.index.name} once."
                )
            for column in batch.drop(self.index.name, *self.columns):
                self.columns[column.name] = np.empty(len(self.index), column.head(1).to_numpy().dtype)
            yield start, batch

    def place(self, numbered_batch: tuple[int, pl.DataFrame]) -> _Placed:
        """Several threads do this at once. They write to the same rows only if the submission is refused anyway."""
        start, batch = numbered_batch
        ids = batch[self.index.name].to_numpy()
        places: slice | NDArray[np.intp] = slice(start, start + len(ids))
        if not np.array_equal(self.index.between(start, start + len(ids)), ids):
            places = self.index.locate(ids)
            if places.min() < 0:
                unknown = ids[places < 0]
                return _Placed(places[places >= 0].astype(np.int32), len(unknown), unknown[:_UNKNOWN_SAMPLE].copy())
        for name, column in self.columns.items():
            column[places] = batch[name].to_numpy()
        return _Placed(places if isinstance(places, slice) else places.astype(np.int32), 0, np.empty(0, np.int64))

    def checked(self, batches: list[_Placed]) -> pl.DataFrame:
        if self.rows != len(self.index) or not self._is_complete(batches):
            raise SubmissionError(self._explain(batches))
        return pl.DataFrame(self.columns)

    def _is_complete(self, batches: list[_Placed]) -> bool:
        if all(isinstance(batch.places, slice) for batch in batches):
            return True
        seen = np.zeros(len(self.index), bool)
        for batch in batches:
            seen[batch.places] = True
        return bool(seen.all())

    def _explain(self, batches: list[_Placed]) -> str:
        counts = np.zeros(len(self.index), np.int32)
        for batch in batches:
            np.add.at(counts, np.r_[batch.places], np.int32(1))
        unknown_count = sum(batch.unknown_count for batch in batches)
        first_unknown = np.concatenate([batch.first_unknown for batch in batches])[:_UNKNOWN_SAMPLE]
        missing, repeated = self.index.ids[counts == 0], self.index.ids[counts > 1]
        faults = [
            ("missing id", len(missing), missing),
            ("repeated id", len(repeated), repeated),
            ("unknown id", unknown_count, first_unknown),
        ]
        message = f"The submission must give each of the {len(self.index):,} values of {self.index.name} once, but has "
        message += "; ".join(f"{counted(count, fault)} ({list_ids(ids)})" for fault, count, ids in faults if count)
        if _look_rounded(first_unknown):
            return f"{message}. The unknown ids look rounded. {ROUNDING_ADVICE}"
        if unknown_count > len(self.index) / 2:
            return f"{message}. Was it made from this competition's test file?"
        return f"{message}."


def list_ids(ids: Ids) -> str:
    """List the smallest ids: their choice then says nothing about the order in which the truth is kept."""
    smallest = np.sort(np.partition(ids, min(EXAMPLES, len(ids)) - 1)[:EXAMPLES])
    return ", ".join(map(str, smallest)) + (", …" if len(ids) > EXAMPLES else "")


def _look_rounded(ids: Ids) -> bool:
    """Spreadsheets keep 15 digits, or from 12 digits up only 6. Floats make multiples of a power of two."""
    long = [abs(value) for value in ids.tolist() if abs(value) >= 10**11]
    rounded = [value % 10**6 == 0 or (value > 10**17 and (value % 100 == 0 or float(value) == value)) for value in long]
    return sum(rounded) > 0.9 * len(long)


def load_array(folder: Path, name: str) -> NDArray[Any]:
    """Map one of a bundle's arrays into memory."""
    try:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise BundleError(f"The bundle's {folder.name}/{name}.npy is missing or damaged. Prepare it again.") from error


def check_ids(submission: Table, sample: Table, id_column: str, fields: Sequence[Field] = ()) -> None:
    """Raise the `SubmissionError` that scoring would, unless a submission has the sample's ids and these fields."""
    ids = read_table(sample, [Field(id_column, Kind.ID)])[id_column].to_numpy()
    IdIndex.build(ids, id_column).read(submission, fields)
