"""Read Parquet in batches, after checking from its footer that it is no bomb."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from caloarena.scorer import limits
from caloarena.scorer.tables.columns import Field, Unreadable, match_header
from caloarena.scorer.tables.source import Piece, Source
from caloarena.scorer.tables.unpack import check_unpacked_size

BATCH_CELLS = 2**21
BATCH_ROWS = 2**18


def open_parquet(file: IO[bytes], fields: Sequence[Field], *, limited: bool) -> Source:
    """With `limited`, refuse a file whose columns unpack to more than the stated limit."""
    with _damage_reported():
        file.seek(-8, 2)
        footer_size, magic = int.from_bytes(file.read(4), "little"), file.read(4)
        if magic == b"PAR1" and limited and footer_size > limits.MAX_INDEX_BYTES:
            raise Unreadable("is a Parquet file of very many row groups or columns. Write it with larger row groups.")
        metadata = pq.read_metadata(file)
        schema = metadata.schema.to_arrow_schema()
        ranges = _index_ranges(metadata)
        names = [*schema.names, *ranges]
        columns = {names[position]: field for position, field in match_header(names, fields).items()}
        for column in schema:
            if column.name in columns and pa.types.is_nested(column.type):
                raise Unreadable(
                    f"holds lists or records in {columns[column.name].name}, where numbers or text belong."
                )
        dictionaries = _inspect(metadata, columns, limited=limited)
    shared = pa.OSFile(os.dup(file.fileno()))  # unlike a Python file, it has no position for threads to fight over
    return Source(list(columns.values()), _Decoder(shared, metadata, columns, ranges, dictionaries).pieces())


def _index_ranges(metadata: Any) -> dict[str, range]:
    """Find a named index of evenly spaced ids, of which pandas stores only the start and the step."""
    try:
        ranges = {
            index["name"]: range(index["start"], index["stop"], index["step"])
            for index in json.loads(metadata.metadata[b"pandas"])["index_columns"]
            if isinstance(index, dict) and isinstance(index["name"], str) and index["name"] not in metadata.schema.names
        }
        return {name: ids for name, ids in ranges.items() if len(ids) == metadata.num_rows}
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        return {}


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except pa.ArrowMemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError, KeyError, OverflowError, StopIteration) as error:
        raise Unreadable("is a damaged or cut-off Parquet file. Write it again.") from error


def _text_too_long(field: Field) -> Unreadable:
    return Unreadable(f"has values of more than {limits.MAX_PARQUET_TEXT_BYTES:,} bytes in {field.name}.")


def _inspect(metadata: Any, columns: dict[str, Field], *, limited: bool) -> list[str]:
    """Check the columns' sizes. Return the text columns that can be measured before they are expanded."""
    size = 0
    dictionaries = []
    for position in range(metadata.num_columns):
        column = metadata.schema.column(position)
        if column.path not in columns:
            continue
        chunks = [metadata.row_group(group).column(position) for group in range(metadata.num_row_groups)]
        size += sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)
        if column.length > limits.MAX_PARQUET_TEXT_BYTES or any(
            chunk.total_uncompressed_size > limits.MAX_PARQUET_TEXT_BYTES * chunk.num_values + 2**24 for chunk in chunks
        ):
            raise _text_too_long(columns[column.path])
        encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
        if limited and column.physical_type == "BYTE_ARRAY" and "DELTA_BYTE_ARRAY" in encodings:
            raise Unreadable(
                "holds text in the DELTA_BYTE_ARRAY encoding, whose size cannot be checked. Use the default."
            )
        if column.physical_type == "BYTE_ARRAY" and not any(name.startswith("DELTA") for name in encodings):
            dictionaries.append(column.path)
    if limited:
        check_unpacked_size(size)
    return dictionaries


@dataclass(frozen=True)
class _Decoder:
    file: Any
    metadata: Any
    columns: dict[str, Field]
    ranges: dict[str, range]
    texts: list[str]  # columns that are read as dictionaries

    def pieces(self) -> Iterator[Piece]:
        """Leave row groups of a modest size to be decoded on the threads that load pieces. Stream the others."""
        batch_rows = min(BATCH_ROWS, BATCH_CELLS // max(1, len(self.columns)))
        stored = [name for name in self.columns if name not in self.ranges]
        done = 0
        with _damage_reported():
            for groups, rows in _runs(self.metadata, batch_rows):
                reader = pq.ParquetFile(
                    self.file, metadata=self.metadata, read_dictionary=self.texts, buffer_size=2**20, pre_buffer=False
                )
                if rows * len(self.columns) <= BATCH_CELLS and not self.texts:
                    undecoded = reader.iter_batches(rows, groups, stored, use_threads=False)
                    yield Piece(done + 1, partial(self._load_next, undecoded, done))
                    done += rows
                else:
                    for batch in reader.iter_batches(batch_rows, groups, stored):
                        yield Piece(done + 1, partial(self._load_next, iter([batch]), done))
                        done += batch.num_rows

    def _load_next(self, batches: Iterator[Any], start: int) -> pl.DataFrame:
        with _damage_reported():
            batch = next(batches)
            for name in self.columns.keys() & self.ranges.keys():
                batch = batch.append_column(name, pl.Series(self.ranges[name][start : start + len(batch)]).to_arrow())
            batch.validate(full=True)
            return pl.DataFrame({field.name: _series(batch[name], field) for name, field in self.columns.items()})


def _runs(metadata: Any, least_rows: int) -> Iterator[tuple[list[int], int]]:
    """Yield runs of row groups, each with its number of rows."""
    groups, rows = [], 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= least_rows:
            yield groups, rows
            groups, rows = [], 0
    if rows:
        yield groups, rows


def _series(array: Any, field: Field) -> pl.Series:
    if not pa.types.is_dictionary(array.type):
        return pl.Series(array)
    values = pl.Series(array.dictionary)
    is_text = values.dtype in (pl.String, pl.Binary)
    if is_text and (values.cast(pl.Binary).bin.size() > limits.MAX_PARQUET_TEXT_BYTES).any():
        raise _text_too_long(field)
    return values.gather(pl.Series(array.indices))
