"""Small clustering events for tests."""

import numpy as np
import polars as pl


def labelled_hits(events=12, *, seed=0, first_event=0):
    """Overlapping blobs with hashed 64-bit ids, as in 2023. Rows are grouped by truth, the worst case for leaks."""
    rng = np.random.default_rng(seed)
    event = np.repeat(np.arange(events), rng.integers(2, 7, events)) + first_event
    particle = np.repeat(np.arange(len(event)), rng.integers(10, 30, len(event)))
    x, y = (rng.uniform(-60, 60, len(event))[particle] + rng.normal(0, 20, len(particle)) for _ in "xy")
    layer = rng.integers(0, 7, len(particle))
    return pl.DataFrame(
        {
            "event": event[particle],
            "E": rng.exponential(0.5, len(particle)),
            "iz": layer,
            "posx": x,
            "posy": y,
            "posz": 365.0 + 20 * layer,
            "clusterID": rng.integers(0, 2**64, len(event), np.uint64)[particle],
            "uniqueID": rng.integers(-(2**63), 2**63, len(particle)),
        }
    )


def with_usage(hits):
    return hits.with_columns(
        Usage=pl.when(pl.col("event") % 2 == 0).then(pl.lit("Public")).otherwise(pl.lit("Private"))
    )


def grid_submission(hits, size=50):
    """Cluster by squares, with labels that differ between events."""
    square = pl.col("event") * 10_000 + pl.col("posx") // size * 100 + pl.col("posy") // size
    return hits.select("uniqueID", clusterID=square.cast(pl.Int64))
