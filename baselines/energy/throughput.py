"""How many showers a second a model takes, from arrays in memory to energies in memory."""

import time

from caloarena.baselines.energy.base import Estimator
from caloarena.data.energy.corruptions import Mask
from caloarena.data.energy.showers import Voxels

_PASSES = 3


def events_per_second(estimate: Estimator, voxels: Voxels, mask: Mask) -> float:
    """Return the median of three passes, after one to warm up."""
    seconds = []
    for _ in range(1 + _PASSES):
        start = time.perf_counter()
        estimate(voxels, mask)
        seconds.append(time.perf_counter() - start)
    return len(voxels) / sorted(seconds[1:])[_PASSES // 2]
