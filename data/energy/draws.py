"""Random numbers for compiled loops. Each function takes a SplitMix64 state, and returns the next state first."""

import math

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.jit import kernel
from caloarena.scorer.splitmix import STEP, scramble

_STRIPS = 1024
_TAIL = 4.038849846109505  # where the ziggurat's lowest strip ends, so that all strips have equal area


def _ziggurat_edges() -> NDArray[np.float64]:
    """Cut the area under exp(−x²/2) into strips of equal area (Marsaglia and Tsang, 2000), widest first."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / height, _TAIL]
    while len(edges) < _STRIPS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@kernel
def below(state: np.uint64, count: int) -> tuple[np.uint64, int]:
    """Draw from range(count)."""
    state, fraction = uniform(state)
    return state, int(fraction * count)


@kernel
def uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """Draw from [0, 1)."""
    state += STEP
    return state, float(np.int64(scramble(state) >> np.uint64(11))) * 2.0**-53


@kernel
def normal(state: np.uint64) -> tuple[np.uint64, float]:
    """Draw from the standard normal distribution. Over 99% of draws need one word, and no logarithm."""
    state += STEP
    strip, x = _propose(state)
    if abs(x) < _EDGES[strip + np.uint64(1)]:
        return state, x
    return _settle(state, strip, x)


@kernel
def _propose(state: np.uint64) -> tuple[np.uint64, float]:
    word = scramble(state)
    strip = word & np.uint64(_STRIPS - 1)
    return strip, float(np.int64(word) >> 10) * 2.0**-53 * _EDGES[strip]


@kernel
def _settle(state: np.uint64, strip: np.uint64, x: float) -> tuple[np.uint64, float]:
    """Deal with a proposal that may lie above the curve, or in the tail."""
    while strip:
        above = strip + np.uint64(1)
        state, lift = uniform(state)
        if _HEIGHTS[strip] + lift * (_HEIGHTS[above] - _HEIGHTS[strip]) < math.exp(-x * x / 2):
            return state, x
        state += STEP
        strip, x = _propose(state)
        if abs(x) < _EDGES[strip + np.uint64(1)]:
            return state, x
    while True:
        state, first = uniform(state)
        state, second = uniform(state)
        beyond = -math.log(1 - first) / _TAIL
        if -2 * math.log(1 - second) > beyond * beyond:
            return state, math.copysign(_TAIL + beyond, x)
