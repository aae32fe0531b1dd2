"""Parse lines of plain integers eight digits at a time: the bulk of a full-size clustering submission.

This is only a short cut. Whatever it does not expect, it leaves to polars, which gives the same values.
"""

import sys
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64
from numpy.typing import NDArray

from caloarena.scorer.jit import kernel

_NEGATIVE, _UNSIGNED = 1, 2
_POWERS_OF_TEN = 10 ** np.arange(9, dtype=uint64)
_MINUS, _POINT, _ZERO, _RETURN, _NEWLINE = b"-.0\r\n"


def parse_integers(block: bytearray, start: int, lines: int, width: int, separator: str) -> list[NDArray[Any]] | None:
    """Return the columns, each signed or unsigned, if the block from `start` on is just such lines."""
    if sys.byteorder != "little" or len(block) < 8 or not block.endswith(b"\n"):
        return None
    characters = np.frombuffer(block, np.uint8)
    words: NDArray[uint64] = np.ndarray(len(block) - 7, uint64, block, strides=1)  # the 8 bytes from each place on
    values, signs = np.empty((width, lines), uint64), np.zeros(width, np.uint8)
    if not _parse(characters, words, start, ord(separator), values, signs) or (signs == _NEGATIVE | _UNSIGNED).any():
        return None
    return [column if sign == _UNSIGNED else column.view(np.int64) for column, sign in zip(values, signs, strict=True)]


@kernel
def _digits_at(words: NDArray[uint64], place: uint64) -> tuple[uint64, uint64]:
    """Return eight characters as digits, and a flag in the top bit of each that is not one."""
    last = uint64(len(words) - 1)
    word = words[place] if place <= last else words[last] >> (uint64(8) * (place - last))
    digits = word ^ uint64(0x3030303030303030)
    return digits, ((digits + uint64(0x7676767676767676)) | digits) & uint64(0x8080808080808080)


@kernel
def _number(digits: uint64) -> uint64:
    """Combine eight digits: in pairs, in fours, then all."""
    digits = (digits * uint64(10 * 2**8 + 1)) >> uint64(8) & uint64(0x00FF00FF00FF00FF)
    digits = (digits * uint64(100 * 2**16 + 1)) >> uint64(16) & uint64(0x0000FFFF0000FFFF)
    return (digits * uint64(10_000 * 2**32 + 1)) >> uint64(32)


@kernel
def _parse(
    characters: NDArray[np.uint8],
    words: NDArray[uint64],
    start: int,
    separator: int,
    values: NDArray[uint64],
    signs: NDArray[np.uint8],
) -> bool:
    """The characters end in a newline and hold one for each line, so no read passes their end."""
    one = uint64(1)
    width, lines = values.shape
    place = uint64(start)
    for line in range(lines):
        for column in range(width):
            negative = uint64(characters[place] == _MINUS)
            place += negative
            first, value = place, uint64(0)
            digits, others = _digits_at(words, place)
            while not others:
                value = value * _POWERS_OF_TEN[8] + _number(digits)
                place += uint64(8)
                digits, others = _digits_at(words, place)
            count = uint64(trailing_zeros(others)) >> uint64(3)  # type: ignore[call-arg]
            rest = _number(digits << uint64(8) << (uint64(56) - uint64(8) * count))
            place += count
            # 2**64 - 1 has 20 digits: 1844674407370955, then 1615.
            length = place - first + uint64(value + uint64(rest > 1615) > 1844674407370955)
            value = value * _POWERS_OF_TEN[count] + rest
            if place == first or length > 20 or negative & uint64(value > uint64(2**63)):
                return False
            signs[column] |= negative | ((value >> uint64(63)) & (negative ^ one)) << one
            values[column, line] = (value ^ -negative) + negative

            if characters[place] == _POINT and characters[place + one] == _ZERO:
                place += uint64(2)
            ends_line = column == width - 1
            if ends_line and characters[place] == _RETURN:
                place += one
            if characters[place] != (_NEWLINE if ends_line else separator):
                return False
            place += one
    return bool(place == len(characters))
