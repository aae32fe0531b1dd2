"""Kaggle's `Usage` column, which says on which leaderboard a row counts."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.errors import InputError
from caloarena.scorer.tables.columns import Field, Kind, quote_all

USAGE = Field("Usage", Kind.TEXT, required=False)

PUBLIC, PRIVATE, IGNORED, ALL = range(4)  # ALL marks the rows of a table without Usage
SPLIT_NAMES = ("public", "private", "ignored", "all")
USAGE_NAMES = ("Public", "Private", "Ignored", "Public")


def split_codes(usage: pl.Series) -> NDArray[np.uint8]:
    """Code Public, Private and Ignored, in any letter case."""
    known = {name: code for code, name in enumerate(SPLIT_NAMES[:ALL])}
    spellings = usage.unique(maintain_order=True).to_list()
    if unknown := [text for text in spellings if text.lower() not in known]:
        raise InputError(f"Usage must be Public, Private or Ignored, not {quote_all(unknown)}.")
    return usage.replace_strict({text: known[text.lower()] for text in spellings}, return_dtype=pl.UInt8).to_numpy()


def checked_usage(usage: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if (usage == IGNORED).all():
        raise InputError("Every row of the solution has the Usage Ignored, so there is nothing to score.")
    return usage
