"""Learn from the first lines of a text file how its table is laid out."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from caloarena.scorer import limits
from caloarena.scorer.tables.columns import Field, Unreadable, count_matches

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
ADVICE = "Save it as UTF-8 CSV or as Parquet, plain, gzipped or zipped."


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int  # counted from 1


def refuse_other_formats(start: bytes) -> None:
    if not start.strip():
        raise Unreadable("is empty.")
    for magic, description in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise Unreadable(f"is {description}. {ADVICE}")
    if start[257:262] == b"ustar":
        raise Unreadable(f"is a tar archive. {ADVICE}")
    if b"\0" in start[:4096]:
        raise Unreadable(f"is neither UTF-8 text nor Parquet. {ADVICE}")


def split_cells(line: bytes, separator: str) -> list[str]:
    text = line.decode("utf-8-sig", errors="replace").rstrip("\r")
    try:
        return next(csv.reader([text.removeprefix("# ")], delimiter=separator), [])
    except csv.Error:
        return [text]


def find_header(lines: list[bytes], fields: Sequence[Field]) -> Header:
    """Take the line, and the separator, that name the most fields. Whatever stands above it is a title."""
    best, best_rank = Header([], ",", 1), (-1, False)
    for number, line in enumerate(lines, 1):
        if not line.strip() or (best.names and not re.search(rb"[A-DF-Za-df-z]", line)):
            continue
        for separator in _SEPARATORS:
            names = split_cells(line, separator)
            # A title may mention the columns, so spaces separate only where nothing else does as well.
            rank = (count_matches(names[: limits.MAX_COLUMNS], fields), separator != " " and len(names) > 1)
            if rank > best_rank:
                best, best_rank = Header(names, separator, number), rank
        if best_rank == (len(fields), True):
            break
    return best


def with_unnamed_columns(header: Header, first_row: bytes) -> list[str]:
    """Account for a separator at the end of each row, and for R's row names, which have no header."""
    cells = split_cells(first_row, header.separator)
    surplus = cells[len(header.names) :]
    if surplus and not any(cell.strip() for cell in surplus):
        return header.names + surplus
    # With bare commas, one cell too many may as well be a decimal comma.
    if len(surplus) == 1 and (header.separator != "," or first_row.startswith(b'"')):
        return ["", *header.names]
    return header.names
