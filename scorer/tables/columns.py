"""Say which columns a table must have, and find them in its header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from caloarena.scorer.limits import MAX_COLUMNS

EXAMPLES = 3


class Unreadable(Exception):
    """Why a table cannot be read, worded to follow its name: "has no rows."."""


class Kind(Enum):
    ID = auto()  # Int64 holding any 64-bit pattern, signed or unsigned
    LABEL = auto()  # Int64 code: equal for equal labels, whether numbers or text
    INTEGER = auto()  # Int64
    FLOAT = auto()  # finite Float64
    FLOAT32 = auto()
    REAL = auto()  # Float32 where it is stored so, else Float64
    TEXT = auto()


@dataclass(frozen=True)
class Field:
    """A column to read. With `numbered`, it stands for the family name0, name1, …

    `aliases`, where given, are the headers to look for in place of the name; the first one present is taken.
    """

    name: str
    kind: Kind
    required: bool = True
    nullable: bool = False
    signed: bool = True  # otherwise negative numbers are refused
    numbered: bool = False
    aliases: tuple[str, ...] = ()

    @property
    def headers(self) -> tuple[str, ...]:
        return self.aliases or (f"{self.name}0" if self.numbered else self.name,)


def count_matches(header: Sequence[str], fields: Sequence[Field]) -> int:
    """Count the fields that a line names."""
    present = {_plain(name) for name in header}
    return sum(any(_plain(name) in present for name in field.headers) for field in fields)


def match_header(header: Sequence[str], fields: Sequence[Field]) -> dict[int, Field]:
    """Map positions in the header to fields, in the order of the fields. Case, spaces and underscores are ignored."""
    if len(header) > MAX_COLUMNS:
        raise Unreadable(f"has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    places: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        places.setdefault(_plain(name), []).append(position)

    found: dict[int, Field] = {}
    absent = []
    for field in [member for family in fields for member in _members(family, places)]:
        wanted = next((name for name in field.headers if _plain(name) in places), None)
        if wanted is not None:
            found.setdefault(_only(places[_plain(wanted)], wanted, header), field)
        elif field.required:
            absent.append(field.headers[0])
    if absent:
        raise Unreadable(
            f"has no column {', '.join(absent)}. Its header reads: {quote_all(header, 16) or 'nothing'}. "
            f"It needs a header that names {', '.join(field.headers[0] for field in fields if field.required)}."
        )
    for field in fields:
        if field.required and not field.numbered and field not in found.values():
            raise Unreadable(f"cannot give its column {field.headers[0]} for {field.name} and for another column too.")
    return found


def quote(value: object) -> str:
    """Show a cell from someone's file, briefly and without control characters."""
    text = str(value)
    return repr(text if len(text) <= 40 else f"{text[:40]}…")


def quote_all(values: Sequence[object], most: int = EXAMPLES) -> str:
    return ", ".join(map(quote, values[:most])) + (", …" if len(values) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _plain(name: str) -> str:
    return re.sub(r"[\s_\ufeff\"']", "", name).lstrip("#").casefold()


def _members(field: Field, names: Iterable[str]) -> list[Field]:
    if not field.numbered:
        return [field]
    pattern = re.compile(re.escape(_plain(field.name)) + r"(0|[1-9][0-9]{0,5})")
    numbers = sorted(int(match[1]) for match in map(pattern.fullmatch, names) if match)
    for expected, number in enumerate(numbers):
        if number != expected:
            raise Unreadable(f"has the column {field.name}{number} but no {field.name}{expected}.")
    return [replace(field, name=f"{field.name}{number}", numbered=False) for number in numbers or [0]]


def _only(positions: list[int], wanted: str, header: Sequence[str]) -> int:
    """Letter case may tell two columns apart where it matters, as with T and t."""
    exact = [position for position in positions if header[position].strip() == wanted]
    if len(positions) > 1 and (len(exact) != 1 or len(wanted) > 1):
        raise Unreadable(f"has {len(positions)} columns named {wanted}. Keep one.")
    return (exact or positions)[0]
