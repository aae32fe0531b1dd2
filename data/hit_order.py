"""Give batches of hits an order and ids that say nothing about their labels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.data.events import event_sizes
from caloarena.scorer.ahead import map_ahead


def sort_by_position(batches: Iterable[pl.DataFrame], rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Sort each event's hits by z, x and y, and recompute `hit_number` and `N`. Chance breaks ties, not input order."""
    # Only the sorting is left to threads, so that a seed gives the same draws each time.
    with_chance = ((hits, rng.random(hits.height, np.float32)) for hits in batches if hits.height)
    return map_ahead(lambda pair: _sorted(*pair), with_chance)


def _sorted(hits: pl.DataFrame, chance: NDArray[np.float32]) -> pl.DataFrame:
    sizes = event_sizes(hits)[1]
    firsts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    positions = (_sortable(hits[name].cast(pl.Float32).to_numpy()) for name in ("posz", "posx", "posy"))
    order = _order_by(firsts, *positions, _sortable(chance))
    counters = {"hit_number": np.arange(hits.height) - firsts, "N": np.repeat(sizes, sizes)}
    return hits.select("event", **counters).hstack(hits.drop("event", *counters, strict=False)[order])


def _sortable(values: NDArray[np.float32]) -> NDArray[np.int32]:
    """Return integers that stand in the order of the floats."""
    bits = (values + 0).view(np.int32)  # the sum turns -0.0 into 0.0
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _order_by(*keys: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    """Order rows by 32-bit keys, the first foremost.

    Each key is packed with its row's place, since NumPy sorts plain integers with vector instructions: all the passes
    take a third of the time of one sort that compares rows.
    """
    order = places = np.arange(len(keys[0]))
    for key in reversed(keys):
        packed = key.take(order).astype(np.int64) << 32 | places
        packed.sort()
        order = order.take(packed & 0xFFFFFFFF)
    return order


def issue_ids(batches: Iterable[pl.DataFrame], *, first_event: int = 0, first_id: int = 0) -> Iterator[pl.DataFrame]:
    """Number events and hits consecutively. Sort and shuffle them first."""
    for hits in batches:
        hits = hits.with_columns(
            pl.col("event").rle_id().cast(pl.Int64) + first_event, uniqueID=pl.int_range(pl.len()) + first_id
        )
        first_event, first_id = hits["event"][-1] + 1, first_id + hits.height
        yield hits
