"""Draw one event."""

import numpy as np
import polars as pl

from caloarena.scorer.clustering.contingency import Labels
from caloarena.scorer.clustering.hits import TrueHits
from caloarena.scorer.clustering.matching import overlaps
from caloarena.scorer.figures import EventDisplay


def display_hits(title: str, hits: pl.DataFrame, groups: list[str]) -> EventDisplay:
    """Round to what a plot can show, which keeps pages small."""
    x, y, z, energy = (
        hits[name].cast(pl.Float64).round_sig_figs(5).to_list() for name in ("posx", "posy", "posz", "E")
    )
    return EventDisplay(title, x, y, z, energy, groups)


def right_and_wrong(hits: TrueHits, clusters: Labels, positions: pl.DataFrame, place: int) -> EventDisplay:
    place %= len(hits.events)
    rows = np.arange(hits.offsets[place], hits.offsets[place + 1])
    event = hits.take(rows)
    right = overlaps(event, clusters[rows]).right_hits()
    title = f"Event {hits.events[place]}: {right.sum():,} of {len(rows):,} hits are in a cluster of their own particle"
    table = positions[rows].with_columns(E=event.energy, group=np.where(right, "Right", "Wrong")).sort("group")
    return display_hits(title, table, table["group"].to_list())
