"""Read delimited text in blocks of whole lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from caloarena.scorer import limits
from caloarena.scorer.tables.columns import Field, Kind, Unreadable, count_matches, match_header, quote
from caloarena.scorer.tables.source import Piece, Source
from caloarena.scorer.tables.unpack import Content

BLOCK_BYTES = 2**23
_LINES_WORTH_COMPILED_CODE = 1_000_000  # below this, loading numba would cost more than it saves
_WHOLE = (Kind.ID, Kind.LABEL, Kind.INTEGER)
_FRACTIONAL = (Kind.FLOAT, Kind.FLOAT32, Kind.REAL)
_SEPARATORS = ",\t;| "
_OTHER_FORMATS = {
    b"\xff\xfe": "UTF-16 text",
    b"\xfe\xff": "UTF-16 text",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04": "a pickle",
    b"\x80\x05": "a pickle",
    b"\xd0\xcf\x11\xe0": "a spreadsheet workbook",
    b"ARROW1": "an Arrow file",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!": "a RAR archive",
}
_ADVICE = "Save it as UTF-8 CSV or as Parquet, plain, gzipped or zipped."


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    line: int  # counted from 1


def open_text(content: Content, fields: Sequence[Field]) -> Source:
    start = content.read(limits.MAX_LINE_BYTES + 1)
    _refuse_other_formats(start)
    newline = b"\r" if b"\n" not in start and b"\r" in start else b"\n"
    lines = start.split(newline, limits.MAX_TITLE_LINES + 2)
    if len(lines[0]) > limits.MAX_LINE_BYTES:
        raise _line_too_long(1)
    header = _find_header(lines[: limits.MAX_TITLE_LINES + 1], fields)
    rest = newline.join(lines[header.line :])
    names = _with_unnamed_columns(header, rest.lstrip(b"\r\n").split(newline, 1)[0])
    columns = match_header(names, fields)
    if header.separator == " " and b"  " in lines[header.line - 1].rstrip():
        # Counting spaces would put values in the wrong columns.
        raise Unreadable(f"has columns that are lined up with several spaces. {_ADVICE}")
    parser = _Parser(columns, names, header.separator, newline)
    pieces = _pieces(content, rest, parser, header.line + 1)
    return Source(list(columns.values()), pieces, unit="line", decimal_comma=header.separator == ";")


def _refuse_other_formats(start: bytes) -> None:
    if not start.strip():
        raise Unreadable("is empty.")
    for magic, description in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise Unreadable(f"is {description}. {_ADVICE}")
    if start[257:262] == b"ustar":
        raise Unreadable(f"is a tar archive. {_ADVICE}")
    if b"\0" in start[:4096]:
        raise Unreadable(f"is neither UTF-8 text nor Parquet. {_ADVICE}")


def _line_too_long(line: int) -> Unreadable:
    return Unreadable(
        f"has a line of more than {limits.MAX_LINE_BYTES:,} bytes, or a quote that never closes, near line {line:,}."
    )


def _cells(line: bytes, separator: str) -> list[str]:
    text = line.decode("utf-8-sig", errors="replace").rstrip("\r")
    try:
        return next(csv.reader([text.removeprefix("# ")], delimiter=separator), [])
    except csv.Error:
        return [text]


def _find_header(lines: list[bytes], fields: Sequence[Field]) -> _Header:
    """Take the line, and the separator, that name the most fields. Whatever stands above it is a title."""
    best, best_rank = _Header([], ",", 1), (-1, False)
    for number, line in enumerate(lines, 1):
        if not line.strip() or (best.names and not re.search(rb"[A-DF-Za-df-z]", line)):
            continue
        for separator in _SEPARATORS:
            names = _cells(line, separator)
            # A title may mention the columns, so spaces separate only where nothing else does as well.
            rank = (count_matches(names[: limits.MAX_COLUMNS], fields), separator != " " and len(names) > 1)
            if rank > best_rank:
                best, best_rank = _Header(names, separator, number), rank
        if best_rank == (len(fields), True):
            break
    return best


def _with_unnamed_columns(header: _Header, first_row: bytes) -> list[str]:
    """Account for a separator at the end of each row, and for R's row names, which have no header."""
    cells = _cells(first_row, header.separator)
    surplus = cells[len(header.names) :]
    if surplus and not any(cell.strip() for cell in surplus):
        return header.names + surplus
    # With bare commas, one cell too many may as well be a decimal comma.
    if len(surplus) == 1 and (header.separator != "," or first_row.startswith(b'"')):
        return ["", *header.names]
    return header.names


class _Parser:
    """Parse blocks as numbers where that works, and otherwise as text, which `cells` then examines."""

    def __init__(self, columns: dict[int, Field], names: list[str], separator: str, newline: bytes) -> None:
        self.columns, self.width, self.separator, self.newline = columns, len(names), separator, newline
        # Where a decimal comma would put a number's second half.
        unnamed = {position for position, name in enumerate(names) if separator == "," and not name.strip()}
        self.spills = {
            at + 1: field for at, field in columns.items() if field.kind in _FRACTIONAL and at + 1 in unnamed
        }
        # Each block gets a header, which also keeps polars from taking its first bytes for a compressed stream.
        self.header = separator.join(f"c{position}" for position in range(self.width)).encode() + newline

    def parse(self, block: bytearray, first_line: int, lines: int) -> pl.DataFrame:
        sample = bytes(block[len(self.header) : block.find(self.newline, len(self.header))])
        cells = dict(enumerate(_cells(sample, self.separator)))
        guess = {position: _likely_type(field, cells.get(position, "")) for position, field in self.columns.items()}
        if first_line > _LINES_WORTH_COMPILED_CODE and all(field.kind in _WHOLE for field in self.columns.values()):
            from caloarena.scorer.tables.integers import parse_integers

            if columns := parse_integers(block, len(self.header), lines, self.width, self.separator):
                return pl.DataFrame({field.name: columns[position] for position, field in self.columns.items()})
        text = bytes(block)
        for types in (guess, {}):
            try:
                return self._read(text, types)
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                continue
        raise self._diagnose(text, first_line)

    def _read(self, block: bytes, types: dict[int, type[pl.DataType]]) -> pl.DataFrame:
        # All columns are read: polars would not notice a row with too many cells if it were given a selection.
        schema = {f"c{position}": types.get(position, pl.String) for position in range(self.width)}
        frame = pl.read_csv(
            block,
            schema=schema,
            separator=self.separator,
            eol_char=self.newline.decode(),
            quote_char='"' if b'"' in block else None,
        )
        for position, field in self.spills.items():
            if frame[f"c{position}"].str.contains(r"^\d+\s*$").any():
                raise Unreadable(
                    f"has digits in a column without a name, right after {field.name}. "
                    "If they follow a decimal comma, write a point instead; otherwise name that column."
                )
        return pl.DataFrame({field.name: frame[f"c{position}"] for position, field in self.columns.items()})

    def _diagnose(self, block: bytes, first_line: int) -> Unreadable:
        for number, line in enumerate(block.split(self.newline)[1:], first_line):
            try:
                text = line.decode()
            except UnicodeDecodeError:
                return Unreadable(f"is not UTF-8 text, from line {number:,}. {_ADVICE}")
            if text.count(self.separator) >= self.width and len(cells := _cells(line, self.separator)) > self.width:
                return Unreadable(
                    f"has {len(cells):,} cells in line {number:,}, but {self.width} in its header: {quote(text)}. "
                    f"Put quotes around any value that contains {self.separator!r}."
                )
            if text.count('"') % 2:
                return Unreadable(f"has a quote that does not close in line {number:,}: {quote(text)}.")
        return Unreadable(f"has misplaced quotes at or after line {first_line:,}. {_ADVICE}")


def _likely_type(field: Field, cell: str) -> type[pl.DataType]:
    if field.kind in _FRACTIONAL:
        return pl.String if "," in cell else pl.Float64
    if field.kind is Kind.TEXT or not re.fullmatch(r" *-?[0-9]+", cell):
        return pl.String
    # A long number may be a hash, signed or not.
    return pl.Int128 if len(cell) > 15 else pl.Int64


def _pieces(content: Content, carried: bytes, parser: _Parser, line: int) -> Iterator[Piece]:
    newline = parser.newline
    while True:
        # Read straight into the block: at a gigabyte a second, another copy would show.
        start = parser.header + carried
        block = bytearray(len(start) + BLOCK_BYTES)
        block[: len(start)] = start
        fresh = content.read_into(memoryview(block)[len(start) :])
        if not fresh and not carried:
            return
        del block[len(start) + fresh :]
        end = _end_of_last_row(block, newline) if fresh else len(block)
        carried = bytes(block[end:])
        del block[end:]
        lines = _count(block, newline) - 1
        if len(carried) > limits.MAX_LINE_BYTES:
            raise _line_too_long(line + lines)
        # An empty line costs one byte in the file, but a whole row in memory.
        if lines * parser.width > max(1.5 * len(block), 4 * limits.MAX_EMPTY_ROWS):
            raise Unreadable(f"is mostly empty or short lines from line {line:,}.")
        if len(block) > len(parser.header):
            yield Piece(line, partial(parser.parse, block, line, lines))
        line += lines


def _count(block: bytearray, character: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _end_of_last_row(block: bytearray, newline: bytes) -> int:
    """Find the last line end that is not inside quotes."""
    end = block.rfind(newline) + 1
    if b'"' not in block or _count(block[:end], b'"') % 2 == 0:
        return end
    characters = np.frombuffer(block, np.uint8)
    quoted = np.logical_xor.accumulate(characters == ord('"'))
    return int(np.flatnonzero((characters == ord(newline)) & ~quoted)[-1]) + 1
