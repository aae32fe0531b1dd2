"""An open-addressing hash table from distinct 64-bit ids to their positions, as a plain array that a bundle can map.

Whole batches probe together, so that their trips to memory overlap.
"""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Slots = NDArray[np.int32]

_FREE = -1
_BUILD_BATCH = 2**16


def build_slots(ids: Ids) -> Slots:
    slots = np.full(2 * len(ids) + 1, _FREE, np.int32)
    for start in range(0, len(ids), _BUILD_BATCH):
        places = _home(ids[start : start + _BUILD_BATCH], len(slots))
        positions = np.arange(start, start + len(places), dtype=np.int32)
        while len(places):  # who finds a slot taken, or loses it to another of the batch, tries the next
            holders = slots.take(places)
            slots[places] = np.where(holders == _FREE, positions, holders)
            lost = np.flatnonzero(slots.take(places) != positions)
            positions, places = positions[lost], (places[lost] + 1) % len(slots)
    return slots


def look_up(wanted: Ids, ids: Ids, slots: Slots) -> NDArray[np.intp]:
    """Return each wanted id's position in `ids`, or -1."""
    places = _home(wanted, len(slots))
    positions = slots.take(places).astype(np.intp)
    rows = np.flatnonzero((ids.take(positions) != wanted) & (positions != _FREE))
    places, wanted = places[rows], wanted[rows]
    while len(rows):
        places += 1
        positions[rows] = found = slots.take(places, mode="wrap")
        again = np.flatnonzero((ids.take(found) != wanted) & (found != _FREE))
        rows, places, wanted = rows[again], places[again], wanted[again]
    return positions


def _home(ids: Ids, slot_count: int) -> NDArray[np.intp]:
    """Bundles store their slots, so this must never change."""
    mixed = ids.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    mixed *= np.uint64(0xD6E8FEB86659FD93)
    mixed >>= np.uint64(32)
    mixed *= np.uint64(slot_count)
    mixed >>= np.uint64(32)
    return mixed.view(np.intp)
