"""Bootstrap over events.

The draws depend only on the seed and the strata, so the replicates of two submissions to one test set are
paired: their difference is the paired bootstrap of the difference.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.jit import in_parallel, kernel
from caloarena.scorer.splitmix import STEP, scramble
from caloarena.scorer.standings import intervals

Replicates = NDArray[np.float64]

RESAMPLES = 1000
SEED = 20261027


def mean_over_events(statistics: pl.DataFrame, column: str) -> float | None:
    """Average a statistic over each `group`, then over groups with equal weight. Nulls are left out."""
    if "group" in statistics.columns:
        statistics = statistics.group_by("group", maintain_order=True).agg(pl.col(column).mean())
    mean: float | None = statistics.select(pl.col(column).mean()).item()
    return mean


def replicates(statistics: pl.DataFrame, column: str, *, resamples: int = RESAMPLES, seed: int = SEED) -> Replicates:
    """Recompute `mean_over_events` on resamples that keep the size of every `stratum` in every `group`."""
    keys = [name if name in statistics.columns else pl.lit(0).alias(name) for name in ("group", "stratum")]
    events = (
        statistics.with_columns(keys)
        .select("group", "stratum", value=pl.col(column).cast(pl.Float64))
        .drop_nulls("value")
        .sort("group", "stratum", maintain_order=True)
    )
    strata = (
        events.group_by("group", "stratum", maintain_order=True)
        .len()
        .with_columns(weight=1 / (pl.col("len").sum().over("group") * pl.col("group").n_unique()))
    )
    values = np.array(events["value"])
    sizes, weights = np.array(strata["len"], np.uint64), np.array(strata["weight"], np.float64)
    means = np.zeros(resamples)
    in_parallel(lambda start, stop: _resample(values, sizes, weights, np.uint64(seed), start, stop, means), resamples)
    return means


def interval(values: Replicates) -> tuple[float, float]:
    """Return the central 95% of the replicates."""
    low, high = intervals(values)
    return float(low), float(high)


@kernel
def _resample(
    values: Replicates,
    sizes: NDArray[np.uint64],
    weights: Replicates,
    seed: np.uint64,
    start: int,
    stop: int,
    means: Replicates,
) -> None:
    half, low_bits = np.uint64(32), np.uint64(0xFFFFFFFF)
    for resample in range(start, stop):
        state = scramble(scramble(seed) + np.uint64(resample))
        first = np.uint64(0)
        for stratum in range(len(sizes)):
            size = sizes[stratum]
            high_sum = low_sum = 0.0
            for _ in range(int(size) // 2):  # each random word gives two draws
                state += STEP
                word = scramble(state)
                high_sum += values[first + ((word >> half) * size >> half)]
                low_sum += values[first + ((word & low_bits) * size >> half)]
            if size & np.uint64(1):
                state += STEP
                high_sum += values[first + ((scramble(state) >> half) * size >> half)]
            means[resample] += weights[stratum] * (high_sum + low_sum)
            first += size
