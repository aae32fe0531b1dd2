"""Sum single showers into events like those of the 2023 Power Week.

An event has 1 to 28 particles. Each is a shower from a library, under one of the grid's eight symmetries. A
cell's energies add, its time is the earliest, and it belongs to the particle that left the most energy in it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from caloarena.data.library.showers import CELL_CM, CELLS_ACROSS, SEGMENT_Z_CM, ShowerLibrary
from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import kernel

if TYPE_CHECKING:
    import pandas as pd

THRESHOLD_GEV = 0.0015
PARTICLES_PER_EVENT = (1, 12, 28)  # a triangular distribution's least, commonest and most
EVENTS_PER_BATCH = 500

_LAYERS = len(SEGMENT_Z_CM)
_IDS_PER_EVENT = 100_000  # more than the detector has cells

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Particles:
    """What to overlay. Event `i` holds the particles from `starts[i]` to `starts[i + 1]`.

    `shower` indexes a library, and the bits of `symmetry` mirror x, mirror y and swap the two. Training may then
    move a shower by `shift` cells in x and y, and multiply its energy by `gain`.
    """

    starts: NDArray[np.int64]
    shower: NDArray[np.int64]
    symmetry: NDArray[np.int64]
    shift: NDArray[np.int64]
    gain: NDArray[np.float32]

    @classmethod
    def draw(cls, library: ShowerLibrary, events: int, rng: np.random.Generator) -> Self:
        if not len(library):
            raise InputError("There are no showers to make events from. Simulate more of them.")
        starts = np.append(0, np.cumsum(np.rint(rng.triangular(*PARTICLES_PER_EVENT, size=events)), dtype=np.int64))
        count = starts[-1]
        shower, symmetry = rng.integers(len(library), size=count), rng.integers(8, size=count)
        return cls(starts, shower, symmetry, np.zeros((count, 2), np.int64), np.ones(count, np.float32))


def overlay(library: ShowerLibrary, events: int, rng: np.random.Generator, *, first_event: int = 0) -> pd.DataFrame:
    """Return labelled hits with the 2023 columns, sorted by event and cell. Ids differ between events."""
    import pandas as pd  # slow to import, and `prepare` needs it for libraries alone

    hits = deposit(library, Particles.draw(library, events, rng))
    sizes = np.bincount(hits["event"])
    hit_number = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    event = hits["event"] + np.int64(first_event)
    columns = {
        "event": event,
        "hit_number": hit_number.astype(np.int32),
        "N": np.repeat(sizes.astype(np.int32), sizes),
        **{name: hits[name] for name in ("E", "T", "ix", "iy", "iz", "posx", "posy", "posz")},
        "clusterID": event * 100 + hits["particle"],
        "Efrac": hits["Efrac"],
        "uniqueID": event * _IDS_PER_EVENT + hit_number,
    }
    return pd.DataFrame(columns, copy=False)


def overlay_batches(
    library: ShowerLibrary, events: int, rng: np.random.Generator, *, first_event: int = 0
) -> Iterator[pd.DataFrame]:
    """Like `overlay`, a few hundred events at a time."""
    for done in range(0, events, EVENTS_PER_BATCH):
        yield overlay(library, min(EVENTS_PER_BATCH, events - done), rng, first_event=first_event + done)


def deposit(library: ShowerLibrary, particles: Particles, *, threshold: float = THRESHOLD_GEV) -> Columns:
    """Return the hits of these particles as arrays. `event` and, within it, `particle` count from 0."""
    room = int(np.diff(library.starts)[particles.shower].sum())
    integers, floats = np.empty((5, room), np.int32), np.empty((3, room), np.float32)
    cells = tuple(library.cells[name] for name in ("ix", "iy", "iz", "E", "T"))
    placement = (particles.shower, particles.symmetry, particles.shift, particles.gain)
    count = _sum_cells(library.starts, cells, particles.starts, placement, threshold, integers, floats)

    hits: Columns = dict(zip(("event", "particle", "ix", "iy", "iz"), integers[:, :count], strict=True))
    hits.update(zip(("E", "T", "Efrac"), floats[:, :count], strict=True))
    centres = ((np.arange(CELLS_ACROSS) - (CELLS_ACROSS - 1) / 2) * CELL_CM).astype(np.float32)
    depths = np.array(SEGMENT_Z_CM, np.float32)
    return hits | {"posx": centres.take(hits["ix"]), "posy": centres.take(hits["iy"]), "posz": depths.take(hits["iz"])}


@kernel
def _sum_cells(
    shower_starts: NDArray[np.int64],
    cells: tuple[NDArray[Any], ...],
    event_starts: NDArray[np.int64],
    placement: tuple[NDArray[Any], ...],
    threshold: float,
    integers: NDArray[np.int32],
    floats: NDArray[np.float32],
) -> int:
    ix, iy, iz, energies, times = cells
    showers, symmetries, shifts, gains = placement
    shape = (_LAYERS, CELLS_ACROSS, CELLS_ACROSS)
    total, largest = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    earliest, owner = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    count = 0
    for event in range(len(event_starts) - 1):
        for particle in range(event_starts[event], event_starts[event + 1]):
            shower, symmetry = showers[particle], symmetries[particle]
            for row in range(shower_starts[shower], shower_starts[shower + 1]):
                x = CELLS_ACROSS - 1 - ix[row] if symmetry & 1 else ix[row]
                y = CELLS_ACROSS - 1 - iy[row] if symmetry & 2 else iy[row]
                if symmetry & 4:
                    x, y = y, x
                x, y = x + shifts[particle, 0], y + shifts[particle, 1]
                if min(x, y) < 0 or max(x, y) >= CELLS_ACROSS:
                    continue
                cell, energy = (iz[row], x, y), energies[row] * gains[particle]
                is_first = total[cell] == 0
                earliest[cell] = times[row] if is_first else min(earliest[cell], times[row])
                if is_first or energy > largest[cell]:
                    largest[cell], owner[cell] = energy, particle - event_starts[event]
                total[cell] += energy

        for layer in range(_LAYERS):
            for x in range(CELLS_ACROSS):
                for y in range(CELLS_ACROSS):
                    cell = (layer, x, y)
                    if total[cell] > threshold:
                        integers[0, count], integers[1, count] = event, owner[cell]
                        integers[2, count], integers[3, count], integers[4, count] = x, y, layer
                        floats[0, count], floats[1, count] = total[cell], earliest[cell]
                        floats[2, count] = largest[cell] / total[cell]
                        count += 1
        total[:] = 0
    return count
