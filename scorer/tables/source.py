"""What every table format hands to the reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from caloarena.scorer.tables.columns import Field


@dataclass(frozen=True)
class Piece:
    """Consecutive rows. `load` may run on any thread, and names its columns after the fields."""

    first_row: int
    load: Callable[[], pl.DataFrame]


@dataclass(frozen=True)
class Source:
    fields: list[Field]
    pieces: Iterator[Piece]
    unit: str = "row"  # what messages call the place of a cell
    decimal_comma: bool = False
