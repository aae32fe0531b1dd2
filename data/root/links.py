"""Follow podio's references, and weigh the links from hits to particles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

NOWHERE = -1


@dataclass(frozen=True)
class References:
    """podio points at an object of the same entry by its collection's id and its index there."""

    entry: NDArray[np.int64]
    collection: NDArray[np.uint32]
    index: NDArray[np.int64]


def locate(references: References, collection: int, entries: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the rows that are pointed at, in a collection whose rows belong to these sorted entries."""
    rows = np.full(len(references.entry), NOWHERE, np.int64)
    here = np.flatnonzero(references.collection == collection)
    if len(here):
        entry, index = references.entry[here], references.index[here]
        starts = np.searchsorted(entries, np.arange(entry[0], entry[-1] + 2))
        found = starts[entry - entry[0]] + index
        rows[here] = np.where((index >= 0) & (found < starts[entry - entry[0] + 1]), found, NOWHERE)
    return rows


def heaviest(
    rows: NDArray[np.int64], particles: NDArray[np.int64], weights: NDArray[Any], *, hits: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return, for each hit, the particle whose links weigh most (the first of equals) and its share of the weight."""
    particle, share = np.full(hits, NOWHERE, np.int64), np.ones(hits, np.float32)
    particle[rows] = particles
    # Most hits have one link, and are done.
    contested = np.bincount(rows, minlength=hits)[rows] > 1
    weight = pl.col("weight")
    winners = (
        pl.DataFrame({"row": rows[contested], "particle": particles[contested], "weight": weights[contested]})
        .group_by("row", "particle")
        .agg(weight.cast(pl.Float64).sum())
        .sort("weight", "particle", descending=[True, False])
        .group_by("row")
        .agg(pl.col("particle").first(), share=(weight.first() / weight.sum()).fill_nan(1))
    )
    won = winners["row"].to_numpy()
    particle[won], share[won] = winners["particle"].to_numpy(), winners["share"].to_numpy()
    return particle, share
