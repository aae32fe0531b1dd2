"""Kaggle's `Usage` column, which says on which leaderboard a row counts."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.errors import InputError
from caloarena.scorer.tables.columns import Field, Kind, quote

USAGE = Field("Usage", Kind.TEXT, required=False)

PUBLIC, PRIVATE, IGNORED, ALL = range(4)  # ALL marks the rows of a table without Usage
SPLIT_NAMES = ("public", "private", "ignored", "all")
USAGE_NAMES = ("Public", "Private", "Ignored", "Public")


def split_codes(usage: pl.Series) -> NDArray[np.uint8]:
    """Code Public, Private and Ignored, in any letter case."""
    codes = np.full(len(usage), ALL, np.uint8)
    while (waiting := codes == ALL).any():  # a comparison for each spelling is far quicker than hashing every row
        spelling = usage[int(waiting.argmax())]
        if spelling.lower() not in SPLIT_NAMES[:ALL]:
            raise InputError(f"Usage must be Public, Private or Ignored, not {quote(spelling)}.")
        np.putmask(codes, (usage == spelling).to_numpy(), SPLIT_NAMES.index(spelling.lower()))
    return codes


def checked_usage(usage: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if (usage == IGNORED).all():
        raise InputError("Every row of the solution has the Usage Ignored, so there is nothing to score.")
    return usage
