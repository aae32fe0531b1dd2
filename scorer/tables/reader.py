"""The one reader of tables. Files are known by their content, never by their name."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from caloarena.scorer import limits
from caloarena.scorer.ahead import map_ahead
from caloarena.scorer.errors import InputError, SubmissionError
from caloarena.scorer.tables.cells import convert, tidy
from caloarena.scorer.tables.columns import Field, Kind, Unreadable
from caloarena.scorer.tables.faults import Fault, record
from caloarena.scorer.tables.frames import open_frame
from caloarena.scorer.tables.source import Piece, Source
from caloarena.scorer.tables.text import open_text
from caloarena.scorer.tables.unpack import unpacked
from caloarena.scorer.task import Table

_ENOUGH_FAULTS = 1_000_000


def read_table(
    source: Table, fields: Sequence[Field], *, submission: bool = False, name: str | None = None
) -> pl.DataFrame:
    """Read the fields from a file or frame, under the fields' names. Optional fields that are absent are left out.

    Errors call the table `name`, by default its file name without the folder. For a `submission` they are
    `SubmissionError`s and name no file.
    """
    return pl.concat(read_batches(source, fields, submission=submission, name=name))


def read_batches(
    source: Table, fields: Sequence[Field], *, submission: bool = False, name: str | None = None
) -> Generator[pl.DataFrame, None, None]:
    """Yield what `read_table` returns, in order, a few megabytes at a time."""
    with (
        _opened(source, fields, submission, name) as table,
        closing(map_ahead(lambda piece: _convert(piece, table), table.pieces)) as batches,
    ):
        rows = empty_rows = 0
        fault: Fault | None = None
        for batch in batches:
            rows += batch.frame.height
            empty_rows += batch.empty_rows
            if empty_rows > rows + limits.MAX_EMPTY_ROWS:
                raise Unreadable(f"has more than {limits.MAX_EMPTY_ROWS:,} empty rows.")
            for found in batch.faults:
                if fault is None:
                    fault = found
                elif (found.column, found.kind) == (fault.column, fault.kind):
                    fault.absorb(found)
            if fault is None:
                if batch.frame.height:
                    yield batch.frame
            elif fault.count >= _ENOUGH_FAULTS or rows >= 100 * _ENOUGH_FAULTS:
                raise Unreadable(fault.describe(complete=False))
        if fault is not None:
            raise Unreadable(fault.describe(complete=True))
        if not rows:
            raise Unreadable("has no rows.")


def find_columns(source: Table, fields: Sequence[Field], *, submission: bool = False) -> list[str]:
    """Return the names of the fields that a table has, from its header alone."""
    with _opened(source, fields, submission, None) as table:
        return [field.name for field in table.fields]


@contextmanager
def _opened(source: Table, fields: Sequence[Field], submission: bool, name: str | None) -> Iterator[Source]:
    try:
        if not isinstance(source, str | PathLike):
            yield open_frame(source, fields)
            return
        name = name or Path(source).name
        with unpacked(source) as content:
            if content.peek(4) == b"PAR1":
                from caloarena.scorer.tables.parquet import open_parquet  # pyarrow is slow to import

                yield open_parquet(content.seekable_file(), fields, limited=submission)
            else:
                yield open_text(content, fields)
    except Unreadable as reason:
        if submission:
            raise SubmissionError(f"The submission {reason}") from None
        raise InputError(f"{name or 'The table'} {reason}") from None


@dataclass(frozen=True)
class _Batch:
    frame: pl.DataFrame
    empty_rows: int
    faults: list[Fault]


def _convert(piece: Piece, table: Source) -> _Batch:
    raw = piece.load()
    try:
        frame = pl.DataFrame([tidy(raw[field.name], field) for field in table.fields])
    except pl.exceptions.PolarsError as error:
        raise Unreadable("holds values that are neither numbers nor UTF-8 text.") from error
    filled = None
    if frame.width and all(column.has_nulls() for column in frame):
        filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        frame = frame.filter(filled)

    columns = {
        field.name: convert(frame[field.name], field, decimal_comma=table.decimal_comma) for field in table.fields
    }
    faults = []
    if any(column.faults for column in columns.values()):
        places = pl.int_range(piece.first_row, piece.first_row + raw.height, eager=True)
        places = places if filled is None else places.filter(filled)
        ids = next((frame[field.name] for field in table.fields if field.kind is Kind.ID), None)
        faults = [
            record(kind, frame[name], mask, ids, places, table.unit)
            for name, column in columns.items()
            for kind, mask in column.faults.items()
        ]
    return _Batch(pl.DataFrame([column.values for column in columns.values()]), raw.height - frame.height, faults)
