"""Write and describe the public hit files of a bundle."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from caloarena.data.events import event_sizes
from caloarena.data.hit_order import issue_ids, sort_by_position
from caloarena.data.parquet_writer import ParquetWriter
from caloarena.scorer.bundle import Column, PublicFile
from caloarena.scorer.clustering.display import display_hits
from caloarena.scorer.figures import EventDisplay
from caloarena.scorer.tables.columns import counted

TEST_FILE, TRAIN_FILE, SAMPLE_FILE = "test.parquet", "train.parquet", "train_sample.parquet"
SAMPLE_EVENTS = 100
# Test events and hits count from 0, and these keep the training set's numbers apart from theirs.
FIRST_TRAINING_EVENT, FIRST_TRAINING_ID = 10**6, 10**9

_COLUMNS = (
    Column("event", "The event's number"),
    Column("hit_number", "The hit's place in its event, in order of z, x and y"),
    Column("N", "The number of hits in the event"),
    Column("E", "Energy", "GeV"),
    Column("T", "Time", "ns"),
    Column("ix", "Cell index along x"),
    Column("iy", "Cell index along y"),
    Column("iz", "Layer"),
    Column("posx", "Position across the beam", "cm"),
    Column("posy", "Position across the beam", "cm"),
    Column("posz", "Position along the beam", "cm"),
    Column("system", "Subdetector"),
    Column("side", "Barrel, or which endcap"),
    Column("clusterID", "The particle that left the most energy in the hit; it has meaning only within the event"),
    Column("Efrac", "That particle's share of the hit's energy"),
    Column("uniqueID", "The hit's id, a 64-bit integer: never hold it in a float"),
)


def describe(writer: ParquetWriter, description: str) -> PublicFile:
    known = {column.name: column for column in _COLUMNS}
    columns = tuple(known.get(name, Column(name, "")) for name in writer.columns)
    return PublicFile(writer.path.name, description, writer.rows, columns)


def write_training_files(
    batches: Iterable[pl.DataFrame], folder: Path, rng: np.random.Generator, *, keep_ids: bool = False
) -> list[PublicFile]:
    """Write labelled events, and a sample of the first. Their hits are in the test file's order, lest a model learn it.

    Without events, nothing is written.
    """
    ordered = sort_by_position(batches, rng)
    events, rows, unsigned = 0, 0, None
    with ParquetWriter(folder / TRAIN_FILE) as train, ParquetWriter(folder / SAMPLE_FILE) as sample:
        for hits in (
            ordered if keep_ids else issue_ids(ordered, first_event=FIRST_TRAINING_EVENT, first_id=FIRST_TRAINING_ID)
        ):
            if "uniqueID" not in hits.columns:
                hits = hits.with_columns(uniqueID=pl.int_range(pl.len()) + FIRST_TRAINING_ID + rows)
            if unsigned is None:
                # Labels that fill 64 bits are hashes, which the 2023 files hold unsigned.
                unsigned = ((hits["clusterID"] < -(2**32)) | (hits["clusterID"] > 2**61)).any()
            if unsigned:
                hits = hits.with_columns(pl.col("clusterID").reinterpret(signed=False))
            sizes = event_sizes(hits)[1]
            train.write(hits)
            sample.write(hits.head(sizes[: max(0, SAMPLE_EVENTS - events)].sum()))
            events, rows = events + len(sizes), rows + hits.height
    if not events:
        return []
    return [
        describe(train, f"The hits of {events:,} labelled events"),
        describe(sample, f"The first {min(events, SAMPLE_EVENTS):,} training events, for a quick start"),
    ]


def training_event(folder: Path, index: int) -> EventDisplay | None:
    """Draw the index-th event of the training sample, wrapping around, with particles numbered by energy."""
    if not (folder / SAMPLE_FILE).exists():
        return None
    sample = pl.scan_parquet(folder / SAMPLE_FILE, glob=False)
    events = sample.select(pl.col("event").unique(maintain_order=True)).collect()["event"]
    event = events[index % len(events)]
    hits = sample.filter(pl.col("event") == event).collect()
    hits = hits.sort(pl.col("E").sum().over("clusterID"), "clusterID", descending=True, maintain_order=True)
    groups = [f"Particle {number + 1}" for number in hits["clusterID"].rle_id()]
    title = f"Training event {event}: {counted(hits.height, 'hit')} of {counted(len(set(groups)), 'particle')}"
    return display_hits(title, hits, groups)
