"""Match each cluster to a particle: by the majority of its hits, or by its most energetic hit."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.clustering.contingency import Labels, number_within_events
from caloarena.scorer.clustering.hits import TrueHits

RULES = {"majority": "majority", "leading": "leading hit"}


@dataclass(frozen=True)
class Overlaps:
    """The cells of every event's contingency table, and the cell of each hit.

    A cell has `event`, `particle` and `cluster` (the last two unique across events), `hits` and `energy`. Its columns
    `majority` and `leading` say whether that rule matches its cluster to its particle.
    """

    cells: pl.DataFrame
    cell_of_hit: NDArray[np.int64]

    def right_hits(self) -> NDArray[np.bool_]:
        """A hit is right if most of its cluster's hits come from its own particle."""
        return self.cells["majority"].to_numpy()[self.cell_of_hit]


def overlaps(hits: TrueHits, clusters: Labels) -> Overlaps:
    particle = hits.across_events(hits.particles)
    cluster = hits.across_events(number_within_events(clusters, hits.offsets))
    cell = hits.across_events(number_within_events(cluster * len(cluster) + particle, hits.offsets))
    count = int(cell.max()) + 1
    row = np.empty(count, np.int64)  # any one hit of the cell
    row[cell] = np.arange(len(cell))
    peak = np.zeros(count, hits.energy.dtype)
    np.maximum.at(peak, cell, hits.energy)
    columns = {
        "event": np.searchsorted(hits.offsets, row, side="right") - 1,
        "particle": particle[row],
        "cluster": cluster[row],
        "hits": np.bincount(cell),
        "energy": np.bincount(cell, hits.energy),
    }
    matches = {
        "majority": best_in_group(columns["cluster"], columns["hits"], columns["energy"]),
        "leading": best_in_group(columns["cluster"], peak, columns["energy"]),
    }
    return Overlaps(pl.DataFrame(columns | matches), cell)


def best_in_group(groups: NDArray[np.int64], *keys: NDArray[np.generic]) -> NDArray[np.bool_]:
    """Flag the one row of each group with the highest first key. Later keys, then the earlier row, break ties."""
    best = np.ones(len(groups), bool)
    for key in (*keys, -np.arange(len(groups))):
        candidates = np.where(best, key, -np.inf)
        highest = np.full(groups.max() + 1, -np.inf)
        np.maximum.at(highest, groups, candidates)
        best &= candidates == highest[groups]
    return best
