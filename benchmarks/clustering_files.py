"""Write the files that benchmarks.clustering times, like the 2023 competition's: hashed ids, 2,700 hits an event."""

import gzip
import shutil
import zipfile
from pathlib import Path

import click
import numpy as np
import polars as pl

from caloarena.data.library.showers import ShowerLibrary
from caloarena.data.overlay import overlay_batches

LABEL = pl.col("clusterID")


@click.group()
def main() -> None:
    """Each step is a process of its own, so that the timed ones do not inherit its memory."""


@main.command()
@click.argument("folder", type=Path)
@click.argument("events", type=int)
def sources(folder: Path, events: int) -> None:
    batches = overlay_batches(ShowerLibrary.shipped(), events, np.random.default_rng(0))
    hits = pl.concat(map(pl.from_pandas, batches)).with_columns(
        LABEL.hash(1), pl.col("uniqueID").hash(2).reinterpret(signed=True)
    )
    hits.write_parquet(folder / "labelled.parquet")
    hits.drop("clusterID", "Efrac").write_parquet(folder / "test.parquet")
    usage = pl.when(pl.col("event") % 2 == 0).then(pl.lit("Public")).otherwise(pl.lit("Private"))
    hits.select("uniqueID", "clusterID", "E", "event", Usage=usage).write_parquet(folder / "solution.parquet")


@main.command()
@click.argument("test_file", type=Path)
@click.argument("folder", type=Path)
def submissions(test_file: Path, folder: Path) -> None:
    """Cluster by 60 cm squares, and save that in every form."""
    hits = pl.read_parquet(test_file, columns=["uniqueID", "event", "posx", "posy"])
    square = pl.struct("event", pl.col("posx", "posy").floordiv(60))
    submission = hits.select("uniqueID", clusterID=square.hash(3))
    plain = folder / "in_order.csv"
    submission.write_csv(plain)
    submission.sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "shuffled.csv")
    submission.write_parquet(folder / "in_order.parquet")
    submission.with_columns(clusterID=pl.format("cluster_{}", LABEL % 10**9)).write_csv(folder / "text_labels.csv")
    submission.with_columns(clusterID="uniqueID").write_csv(folder / "one_hit_per_cluster.csv")
    hits.select("uniqueID", clusterID=pl.col("event").hash(4)).write_csv(folder / "one_cluster_per_event.csv")
    with plain.open("rb") as source, gzip.open(folder / "in_order.csv.gz", "wb", compresslevel=1) as packed:
        shutil.copyfileobj(source, packed)
    with zipfile.ZipFile(folder / "in_order.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(plain, plain.name)


if __name__ == "__main__":
    main()
