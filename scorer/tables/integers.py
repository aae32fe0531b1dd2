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


def parse_integers(block: bytes, start: int, lines: int, width: int, separator: str) -> list[NDArray[Any]] | None:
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
def _leading_digits(word: uint64) -> tuple[uint64, uint64]:
    """Return how many digits open these eight characters, and the number that they spell."""
    digits = word ^ uint64(0x3030303030303030)
    others = ((digits + uint64(0x7676767676767676)) | digits) & uint64(0x8080808080808080)
    count = uint64(8)
    if others:
        count = uint64(trailing_zeros(others)) >> uint64(3)  # type: ignore[call-arg]
        digits = digits << (uint64(64) - uint64(8) * count) if count else uint64(0)
    digits = (digits * uint64(10 * 2**8 + 1)) >> uint64(8) & uint64(0x00FF00FF00FF00FF)
    digits = (digits * uint64(100 * 2**16 + 1)) >> uint64(16) & uint64(0x0000FFFF0000FFFF)
    return count, (digits * uint64(10_000 * 2**32 + 1)) >> uint64(32)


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
    one, last_word = uint64(1), uint64(len(words) - 1)
    width, lines = values.shape
    place = uint64(start)
    for line in range(lines):
        for column in range(width):
            negative = uint64(characters[place] == _MINUS)
            place += negative
            first, value, count = place, uint64(0), uint64(8)
            while count == 8:
                word = words[place] if place <= last_word else words[last_word] >> (uint64(8) * (place - last_word))
                count, number = _leading_digits(word)
                # 2**64 - 1 is 1844674407370955 1615
                too_large = place - first + count == 20 and value * uint64(2) + uint64(number > 1615) > 3689348814741910
                place += count
                if too_large or place - first > 20:
                    return False
                value = value * _POWERS_OF_TEN[count] + number
            if place == first or negative & uint64(value > uint64(2**63)):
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
