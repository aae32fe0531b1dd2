"""How well probabilities for pairs agree with the truth."""

import math
from typing import NamedTuple

import numpy as np

from caloarena.scorer.continuation.hits import Floats, Mask
from caloarena.scorer.jit import kernel

BINS = 10
BIN_CENTRES = (np.arange(BINS) + 0.5) / BINS
# A confident mistake costs 16 nats at most, which is all that single precision can express near 1.
SMALLEST_PROBABILITY = 1e-7


class Tally(NamedTuple):
    """Sums over the pairs in each bin of probability. The tallies of several sets of pairs can be added as arrays."""

    pairs: Floats
    right: Floats
    probability: Floats
    log_loss: Floats
    squared_error: Floats

    def mean(self, sums: Floats) -> float:
        return float(sums.sum() / self.pairs.sum())


def are_probabilities(scores: Floats) -> bool:
    return bool(len(scores) and scores.min() >= 0 and scores.max() <= 1)


def tally(same: Mask, probability: Floats) -> Tally:
    sums = np.zeros((BINS, len(Tally._fields)))
    _add_up(same, probability, sums)
    return Tally(*sums.T)


def log_loss(same: Mask, probability: Floats) -> float:
    sums = tally(same, probability)
    return sums.mean(sums.log_loss)


def brier_score(same: Mask, probability: Floats) -> float:
    sums = tally(same, probability)
    return sums.mean(sums.squared_error)


def reliability(same: Mask, probability: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each bin's number of pairs, mean probability and share of right pairs. Empty bins hold NaN."""
    sums = tally(same, probability)
    filled = np.where(sums.pairs > 0, sums.pairs, np.nan)
    return sums.pairs, sums.probability / filled, sums.right / filled


@kernel
def _add_up(same: Mask, probability: Floats, sums: Floats) -> None:
    for pair in range(len(same)):
        given = probability[pair]
        level = max(0, min(int(given * BINS), BINS - 1))
        sums[level, 0] += 1
        sums[level, 1] += same[pair]
        sums[level, 2] += given
        sums[level, 3] -= math.log(max(given if same[pair] else 1 - given, SMALLEST_PROBABILITY))
        sums[level, 4] += (given - same[pair]) ** 2
