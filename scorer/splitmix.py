"""SplitMix64, the random source of compiled kernels: add `STEP` to a 64-bit state, and scramble the sum."""

import numpy as np

from caloarena.scorer.jit import kernel

STEP = np.uint64(0x9E3779B97F4A7C15)


@kernel
def scramble(state: np.uint64) -> np.uint64:
    """Stored bootstrap replicates stay paired only while these draws never change."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
