"""How well probabilities for pairs agree with the truth."""

import numpy as np

from caloarena.scorer.continuation.hits import Floats, Indices, Mask

BINS = 10
BIN_CENTRES = (np.arange(BINS) + 0.5) / BINS
# A confident mistake costs 16 nats at most, which is all that single precision can express near 1.
SMALLEST_PROBABILITY = 1e-7


def are_probabilities(scores: Floats) -> bool:
    return bool(len(scores) and scores.min() >= 0 and scores.max() <= 1)


def log_loss(same: Mask, probability: Floats) -> float:
    of_truth = np.where(same, probability, 1 - probability)
    return float(-np.log(np.maximum(of_truth, SMALLEST_PROBABILITY)).mean())


def brier_score(same: Mask, probability: Floats) -> float:
    return float(np.square(probability - same).mean())


def confidence_bins(probability: Floats) -> Indices:
    return np.minimum(probability * BINS, BINS - 1).astype(np.int64)


def reliability(same: Mask, probability: Floats) -> tuple[Indices, Floats, Floats]:
    """Return each bin's number of pairs, mean probability and share of right pairs. Empty bins hold NaN."""
    bins = confidence_bins(probability)
    counts = np.bincount(bins, minlength=BINS)
    filled = np.where(counts > 0, counts, np.nan)
    return counts, np.bincount(bins, probability, BINS) / filled, np.bincount(bins, same, BINS) / filled
