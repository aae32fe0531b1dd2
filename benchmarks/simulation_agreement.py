"""Compare freshly simulated showers with the shipped ones, or with another file of the same detector.

    caloarena simulate forward --showers 1000 --out forward.parquet
    python -m benchmarks.simulation_agreement forward.parquet

Each shower is set against the mean of the reference's showers of like energy and direction, so a ratio of 1 is
agreement. Its error counts the scatter of both samples. The exit status is 1 if a ratio is off by over four errors.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from caloarena.cli.output import print_table
from caloarena.data.energy.demo import SHIPPED_PIONS
from caloarena.data.energy.geometry import PIONS
from caloarena.data.energy.showers import read_showers
from caloarena.data.library.showers import SHIPPED_LIBRARY, is_library
from caloarena.data.overlay import THRESHOLD_GEV

MOST_ERRORS = 4


def forward_summary(path: Path) -> pl.DataFrame:
    """Describe each shower, and name the group of showers that are like it."""
    energy, kinetic = pl.col("E").cast(pl.Float64), pl.col("kinetic").first()
    x, y = (pl.col(name) - (pl.col(name) * energy).sum() / energy.sum() for name in ("ix", "iy"))
    measures = {
        "response": energy.sum() / kinetic,
        "cells": pl.len(),
        "cells above 1.5 MeV": (energy > THRESHOLD_GEV).sum(),
        "mean segment": (pl.col("iz") * energy).sum() / energy.sum(),
        "mean radius": ((x**2 + y**2).sqrt() * energy).sum() / energy.sum(),
        "mean time": pl.col("T").mean(),
    }
    group = (3 * kinetic.log(2)).floor() * 100 + (2.5 * pl.col("eta").first()).floor()
    return pl.read_parquet(path).group_by("shower").agg(group=group, **measures).drop("shower")


def barrel_summary(path: Path) -> pl.DataFrame:
    showers = read_showers(path, labelled=True)
    assert showers.incident is not None
    shares = showers.voxels / showers.incident[:, None]
    tile = PIONS.slices[4].start
    return pl.DataFrame(
        {
            "group": np.floor(3 * np.log2(showers.incident)),
            "response": shares.sum(axis=1),
            "response in argon": shares[:, :tile].sum(axis=1),
            "response in scintillator": shares[:, tile:].sum(axis=1),
            "voxels": (shares > 0).sum(axis=1),
            "voxels in argon": (shares[:, :tile] > 0).sum(axis=1),
            "voxels in scintillator": (shares[:, tile:] > 0).sum(axis=1),
        }
    )


def compare(sample: pl.DataFrame, reference: pl.DataFrame) -> list[tuple[str, float, float, float, float]]:
    """Return each measure's name, its mean in the sample, the expected mean, their ratio and its error."""
    rows = []
    for name in sample.drop("group").columns:
        measure = pl.col(name).cast(pl.Float64)
        groups = reference.group_by("group").agg(expected=measure.mean(), variance=measure.var(), n=pl.len())
        matched = sample.join(groups.filter(pl.col("n") > 1), on="group")
        variance = pl.col("variance") * (1 + pl.len().over("group") / pl.col("n"))
        mean, expected, error = matched.select(
            measure.mean(), pl.mean("expected"), variance.sum().sqrt() / pl.len()
        ).row(0)
        rows.append((name, mean, expected, mean / expected, error / expected))
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("simulated", type=Path)
    parser.add_argument("--reference", type=Path)
    args = parser.parse_args()

    summary, shipped = (
        (forward_summary, SHIPPED_LIBRARY) if is_library(args.simulated) else (barrel_summary, SHIPPED_PIONS)
    )
    sample, reference = summary(args.simulated), summary(args.reference or shipped)
    rows = compare(sample, reference)
    print(f"{len(sample):,} showers against {len(reference):,}")
    print_table(["per shower", "simulated", "reference", "ratio", "error"], rows)
    return int(any(abs(ratio - 1) > MOST_ERRORS * error for *_, ratio, error in rows))


if __name__ == "__main__":
    raise SystemExit(main())
