"""Read delimited text in blocks of whole lines."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from caloarena.scorer import limits
from caloarena.scorer.tables.columns import Field, Kind, Unreadable, match_header, quote
from caloarena.scorer.tables.header import ADVICE, find_header, refuse_other_formats, split_cells, with_unnamed_columns
from caloarena.scorer.tables.source import Piece, Source
from caloarena.scorer.tables.unpack import Content

BLOCK_BYTES = 2**23
_LINES_WORTH_COMPILED_CODE = 1_000_000  # below this, loading numba would cost more than it saves
_WHOLE = (Kind.ID, Kind.LABEL, Kind.INTEGER)
_FRACTIONAL = (Kind.FLOAT, Kind.FLOAT32, Kind.REAL)


def open_text(content: Content, fields: Sequence[Field]) -> Source:
    start = content.read(limits.MAX_LINE_BYTES + 1)
    refuse_other_formats(start)
    newline = b"\r" if b"\n" not in start and b"\r" in start else b"\n"
    lines = start.split(newline, limits.MAX_TITLE_LINES + 2)
    if len(lines[0]) > limits.MAX_LINE_BYTES:
        raise _line_too_long(1)
    header = find_header(lines[: limits.MAX_TITLE_LINES + 1], fields)
    rest = newline.join(lines[header.line :])
    names = with_unnamed_columns(header, rest.lstrip(b"\r\n").split(newline, 1)[0])
    columns = match_header(names, fields)
    if header.separator == " " and b"  " in lines[header.line - 1].rstrip():
        # Counting spaces would put values in the wrong columns.
        raise Unreadable(f"has columns that are lined up with several spaces. {ADVICE}")
    parser = _Parser(columns, names, header.separator, newline)
    pieces = _pieces(content, rest, parser, header.line + 1)
    return Source(list(columns.values()), pieces, unit="line", decimal_comma=header.separator == ";")


def _line_too_long(line: int) -> Unreadable:
    return Unreadable(
        f"has a line of more than {limits.MAX_LINE_BYTES:,} bytes, or a quote that never closes, near line {line:,}."
    )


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
        cells = dict(enumerate(split_cells(sample, self.separator)))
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
                return Unreadable(f"is not UTF-8 text, from line {number:,}. {ADVICE}")
            if (
                text.count(self.separator) >= self.width
                and len(cells := split_cells(line, self.separator)) > self.width
            ):
                return Unreadable(
                    f"has {len(cells):,} cells in line {number:,}, but {self.width} in its header: {quote(text)}. "
                    f"Put quotes around any value that contains {self.separator!r}."
                )
            if text.count('"') % 2:
                return Unreadable(f"has a quote that does not close in line {number:,}: {quote(text)}.")
        return Unreadable(f"has misplaced quotes at or after line {first_line:,}. {ADVICE}")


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
