"""Refuse ids that would give the labels away if they were published."""

from itertools import permutations
from math import sqrt

import polars as pl

from caloarena.scorer.errors import InputError

_STANDARD_DEVIATIONS = 4


def refuse_ids_that_follow_labels(hits: pl.DataFrame) -> None:
    """Check a batch of labelled events.

    In the order of such ids, the label changes between neighbours far less often than by chance, and at most half
    as often as in any order that a participant could make from the positions, unless it is that very order.
    """
    sizes = hits.group_by("event", "clusterID").len().with_columns(pl.col("len").cast(pl.Float64))
    events = sizes.group_by("event").agg(hits=pl.col("len").sum(), squares=pl.col("len").pow(2).sum())
    unavoidable = sizes.height - events.height
    by_chance = (events["hits"] - events["squares"] / events["hits"]).to_numpy().sum() - unavoidable

    def changes(*order: str) -> int:
        runs = hits.select("event", "clusterID", *order).sort("event", *order).select(pl.struct("event", "clusterID"))
        return int(runs.to_series().rle_id()[-1]) + 1 - sizes.height

    by_id = changes("uniqueID")
    if by_id >= by_chance - _STANDARD_DEVIATIONS * sqrt(max(by_chance, 0)):
        return
    orders = [*permutations(("posx", "posy", "posz")), *permutations(("ix", "iy", "iz"))]
    orders += [("iz", "posx", "posy"), ("iz", "posy", "posx")]
    orders = [order for order in orders if set(order) <= set(hits.columns)]
    if all(by_id <= changes(*order) / 2 and not _ids_rise_along(hits, order) for order in orders):
        raise InputError(
            "The test hits' uniqueID values follow the truth: sorting by them brings each particle's hits together, "
            "so they cannot be published. Give the labelled files without --solution, and new ids will be issued."
        )


def _ids_rise_along(hits: pl.DataFrame, order: tuple[str, ...]) -> bool:
    ids = pl.col("uniqueID")
    return bool(hits.sort("event", *order, ids).select((ids >= ids.shift()).over("event").all()).item())
