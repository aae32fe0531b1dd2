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
    rows = rows[np.argsort(energy_bins(energy[rows]), kind="stable")]
    chosen = _evenly(len(rows), fraction, rng)
    return rows[~chosen], rows[chosen]


def deal(rows: Rows, deposited: Energies, scenarios: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """Shuffle test rows, and give each one scenario.

    The scenarios get the same spectrum of deposits. True energies play no part, so the test file owes them nothing.
    """
    rows = rng.permutation(rows)
    scenario = np.empty(len(rows), np.intp)
    scenario[np.argsort(np.frexp(deposited[rows])[1], kind="stable")] = np.resize(rng.permutation(scenarios), len(rows))
    order = rng.permutation(len(rows))
    return rows[order], scenario[order]


def choose_public(energy: Energies, scenario: Rows, fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Mark this fraction of every energy bin in every scenario."""
    order = np.lexsort((rng.random(len(energy)), energy_bins(energy), scenario))
    public = np.empty(len(energy), np.bool_)
    public[order] = _evenly(len(energy), fraction, rng)
    return public


def _evenly(count: int, fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Choose evenly spaced places from a random start."""
    return np.diff(np.floor(np.arange(count + 1) * fraction + rng.random())) > 0
