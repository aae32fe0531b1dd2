"""Compare many submissions through their paired bootstrap replicates, a row for each."""

import numpy as np
from numpy.typing import NDArray

_CENTRAL_95 = [0.025, 0.975]


def intervals(replicates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the central 95% of each row, as (low, high)."""
    return np.quantile(replicates, _CENTRAL_95, axis=-1).T


def tied_with(replicates: NDArray[np.float64], leader: int) -> NDArray[np.bool_]:
    """Tell for each row whether the 95% interval of its difference from the leader's holds zero."""
    low, high = intervals(replicates - replicates[leader]).T
    return np.asarray((low <= 0) & (high >= 0))


def rank_ranges(replicates: NDArray[np.float64], *, higher_is_better: bool) -> NDArray[np.int64]:
    """Return each row's (best, worst) rank over the central 95% of resamples. Equal scores span their ranks."""
    losses = np.ascontiguousarray((-replicates if higher_is_better else replicates).T)
    order = np.argsort(losses, axis=1)
    in_order = np.take_along_axis(losses, order, axis=1)
    places = np.arange(1, len(replicates) + 1)
    starts_a_tie = np.diff(in_order, axis=1, prepend=-np.inf) > 0
    ends_a_tie = np.diff(in_order, axis=1, append=np.inf) > 0
    best, worst = np.empty_like(order), np.empty_like(order)
    np.put_along_axis(best, order, np.maximum.accumulate(np.where(starts_a_tie, places, 0), axis=1), axis=1)
    last_places = np.where(ends_a_tie, places, len(places))
    np.put_along_axis(worst, order, np.minimum.accumulate(last_places[:, ::-1], axis=1)[:, ::-1], axis=1)
    low, high = _CENTRAL_95
    ends = np.quantile(best, low, axis=0, method="lower"), np.quantile(worst, high, axis=0, method="higher")
    return np.stack(ends, axis=1).astype(np.int64)
