"""Unpack DD4hep cell ids."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.errors import InputError

_FIELD = re.compile(r"(\w+):(?:(\d+):)?(-?\d+)")


@dataclass(frozen=True)
class BitField:
    offset: int
    width: int
    signed: bool

    def decode(self, cell_ids: NDArray[np.uint64]) -> NDArray[np.int64]:
        # With the field at the top of the word, the shift back down extends its sign if it has one.
        at_top = cell_ids << np.uint64(64 - self.offset - self.width)
        if self.signed:
            return at_top.view(np.int64) >> (64 - self.width)
        return (at_top >> np.uint64(64 - self.width)).view(np.int64)


def parse_encoding(encoding: str) -> dict[str, BitField]:
    """Read `name:width` and `name:offset:width` items, where a negative width marks a signed field."""
    fields = {}
    offset = 0
    for item in encoding.replace(" ", "").split(","):
        match = _FIELD.fullmatch(item)
        if match is None:
            raise InputError(f"'{item}' in the cell id encoding '{encoding}' is not name:width or name:offset:width.")
        name, start, width = match.groups()
        field = BitField(int(start or offset), abs(int(width)), signed=int(width) < 0)
        offset = field.offset + field.width
        if field.width == 0 or offset > 64:
            raise InputError(f"'{item}' in the cell id encoding '{encoding}' does not fit in 64 bits.")
        fields[name] = field
    return fields
