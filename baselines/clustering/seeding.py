"""Starting centres for K-means. scikit-learn picks them in a Python loop that takes longer than the fit itself."""

import numpy as np
from numpy.typing import NDArray

from caloarena.baselines.clustering.event import Floats
from caloarena.scorer.jit import kernel, summing_kernel


@kernel
def kmeans_plus_plus(columns: Floats, weights: Floats, k: int, seed: int) -> NDArray[np.int64]:
    """Return up to k distinct points, by greedy k-means++ as in scikit-learn. `columns` has a row per coordinate.

    A few candidates are drawn, each with a chance that grows with its squared distance from the centres so far, and
    the one that lowers the inertia most is kept.
    """
    np.random.seed(seed)
    count = len(weights)
    centres = np.empty(min(k, count), np.int64)
    cost = np.full(count, np.inf, np.float32)  # each point's weight times its squared distance to the nearest centre
    trial, best = np.empty_like(cost), np.empty_like(cost)
    chances = np.cumsum(weights)
    for found in range(len(centres)):
        if chances[-1] <= 0:
            return centres[:found]
        least = np.inf
        for _ in range(2 + int(np.log(k)) if found else 1):
            candidate = np.searchsorted(chances, np.float32(1 - np.random.random()) * chances[-1])
            inertia = _cost_with(columns, weights, int(candidate), cost, trial)
            if inertia <= least:
                least, centres[found], best, trial = inertia, candidate, trial, best
        cost, best = best, cost
        chances = np.cumsum(cost)
    return centres


@summing_kernel
def _cost_with(columns: Floats, weights: Floats, centre: int, cost: Floats, new_cost: Floats) -> float:
    new_cost[:] = 0
    for axis in range(len(columns)):
        column, origin = columns[axis], columns[axis, centre]
        for point in range(len(cost)):
            new_cost[point] += (column[point] - origin) ** 2
    inertia = 0.0
    for point in range(len(cost)):
        new_cost[point] = min(cost[point], weights[point] * new_cost[point])
        inertia += new_cost[point]
    return inertia
