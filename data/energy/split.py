"""Decide which showers are tested, under which scenario, and on which leaderboard. Row order plays no part."""

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.energy.bins import energy_bins

Rows = NDArray[np.intp]
Keys = NDArray[np.uint64]
Energies = NDArray[np.float64]


def distinct(rows: Rows, keys: Keys, energy: Energies) -> Rows:
    """Keep one row for each key, in the order of the keys."""
    rows = rows[np.lexsort((energy[rows], keys[rows]))]
    return rows[np.unique(keys[rows], return_index=True)[1]]


def stratified_split(rows: Rows, energy: Energies, fraction: float, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """Return the rest, and this fraction of every energy bin, to within one event. `rows` come in random order."""
    rows = _by_energy_bin(rows, energy)
    chosen = _evenly(len(rows), fraction, rng)
    return rows[~chosen], rows[chosen]


def deal(
    rows: Rows, energy: Energies, scenarios: int, public_fraction: float, rng: np.random.Generator
) -> tuple[Rows, Rows, NDArray[np.bool_]]:
    """Shuffle test rows, and give each one scenario and say whether it is public, all with the same spectrum."""
    rows = _by_energy_bin(rng.permutation(rows), energy)
    scenario = np.resize(rng.permutation(scenarios), len(rows))
    public = np.empty(len(rows), np.bool_)
    for first in range(scenarios):
        public[first::scenarios] = _evenly(len(rows[first::scenarios]), public_fraction, rng)
    order = rng.permutation(len(rows))
    return rows[order], scenario[order], public[order]


def _by_energy_bin(rows: Rows, energy: Energies) -> Rows:
    return rows[np.argsort(energy_bins(energy[rows]), kind="stable")]


def _evenly(count: int, fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Choose evenly spaced places from a random start."""
    return np.diff(np.floor(np.arange(count + 1) * fraction + rng.random())) > 0
