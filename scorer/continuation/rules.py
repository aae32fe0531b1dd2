"""The choices that define a continuation study or competition. Importing them loads no numeric library."""

import math
from dataclasses import dataclass

from caloarena.scorer.errors import InputError

MOST_DIMENSIONS = 256
PAIRS_FILE = "pairs.parquet"


@dataclass(frozen=True)
class Rules:
    layer_gap: int = 1
    distance_ratio: float = 1.25
    seed: int = 0

    def __post_init__(self) -> None:
        if self.layer_gap < 1:
            raise InputError(f"The layer gap must be 1 or more, not {self.layer_gap}.")
        if not 1 <= self.distance_ratio < math.inf:
            raise InputError(f"The distance ratio must be a number from 1 up, not {self.distance_ratio}.")
        if self.seed < 0:
            raise InputError("The seed cannot be negative.")
