"""Group events by true energy, for splits, the bootstrap and breakdowns. A bin is named by its lower edge, in GeV."""

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.energy.metrics import Floats
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN

MAX_DISCRETE_ENERGIES = 100
_EVENTS_PER_DISCRETE_ENERGY = 5


def discrete_energies(energy: Floats) -> Floats | None:
    """Return the distinct energies if there are only a few, each of them repeated."""
    distinct = np.unique(energy)
    return distinct if len(distinct) <= min(MAX_DISCRETE_ENERGIES, len(energy) / _EVENTS_PER_DISCRETE_ENERGY) else None


def energy_bins(energy: Floats) -> Floats:
    """Give each of a few distinct energies its own bin, and otherwise bin by octave: 256 MeV, 512 MeV, and so on."""
    if discrete_energies(energy) is not None:
        return energy
    return np.exp2(np.floor(np.log2(energy * 1000) + 1e-9)) / 1000


def widen(bins: Floats, groups: NDArray[np.integer] | None = None) -> Floats:
    """Join neighbouring bins until each holds `MIN_EVENTS_PER_BIN` events of every group, or only one is left."""
    edges = np.unique(bins)
    position = np.searchsorted(edges, bins)
    groups = np.zeros(len(bins), np.intp) if groups is None else groups.astype(np.intp)
    counts = np.bincount(groups * len(edges) + position, minlength=(groups.max() + 1) * len(edges))
    counts = counts.reshape(-1, len(edges))
    counts = counts[counts.any(axis=1)]
    starts = [0]
    for stop in range(1, len(edges)):
        sides = counts[:, starts[-1] : stop], counts[:, stop:]
        if all(side.sum(axis=1).min() >= MIN_EVENTS_PER_BIN for side in sides):
            starts.append(stop)
    joined: Floats = np.repeat(edges[starts], np.diff([*starts, len(edges)]))
    return joined[position]
