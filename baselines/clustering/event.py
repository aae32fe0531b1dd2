"""One event's hits as arrays, which is what a clustering algorithm works on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Labels = NDArray[np.integer[Any]]

# Hits with no energy, or a negative one, get this much, so that logarithms and weighted means exist.
LEAST_ENERGY_GEV = 1e-6


@dataclass(frozen=True)
class Event:
    """Energies in GeV, positions in cm, times in ns or NaN. `truth` numbers the particles from 0, where known."""

    energy: Floats
    position: Floats  # a row of x, y, z per hit
    layer: Labels
    time: Floats
    truth: Labels

    def __len__(self) -> int:
        return len(self.energy)

    @property
    def particles(self) -> int:
        return int(self.truth.max()) + 1

    def take(self, rows: NDArray[np.intp]) -> "Event":
        truth = self.truth[rows] if len(self.truth) else self.truth
        return Event(self.energy[rows], self.position[rows], self.layer[rows], self.time[rows], truth)

    def angles(self) -> Floats:
        """Return each hit's azimuth φ and polar angle θ."""
        x, y, z = self.position.T
        return np.column_stack([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)])

    def slopes(self) -> Floats:
        """Return x/z and y/z, which stay the same along a straight line from the origin."""
        return np.asarray(self.position[:, :2] / np.maximum(np.abs(self.position[:, 2:]), 1), np.float32)


def split_events(hits: Mapping[str, NDArray[Any]]) -> tuple[list[Event], NDArray[np.intp]]:
    """Return the events of these columns, and the row that each of their hits came from."""
    numbers = hits["event"]
    rows = np.argsort(numbers, kind="stable")
    if not len(rows):
        return [], rows
    starts = np.flatnonzero(np.diff(numbers[rows])) + 1

    def pieces(column: NDArray[Any], dtype: type) -> list[NDArray[Any]]:
        return np.split(column.take(rows, axis=0).astype(dtype, copy=False), starts)

    energies = pieces(np.maximum(hits["E"], LEAST_ENERGY_GEV), np.float32)
    positions = pieces(np.column_stack([hits["posx"], hits["posy"], hits["posz"]]), np.float32)
    times = pieces(hits.get("T", np.full(len(rows), np.nan, np.float32)), np.float32)
    if "clusterID" in hits:
        truths = [np.unique(ids, return_inverse=True)[1] for ids in pieces(hits["clusterID"], np.int64)]
    else:
        truths = [np.empty(0, np.intp)] * len(energies)
    return list(map(Event, energies, positions, pieces(hits["iz"], np.int32), times, truths)), rows
