"""The files that the manual's reader has at hand, in small, written into the working folder."""

from pathlib import Path

import numpy as np
import polars as pl

from caloarena.data.energy.geometry import PIONS
from caloarena.data.library.showers import ShowerLibrary
from caloarena.data.overlay import overlay
from caloarena.data.preparer import Sources, prepare
from tests.support.clustering import grid_submission
from tests.support.continuation import toy_events
from tests.support.energy import toy_showers, write_calochallenge


def _hits(events):
    return pl.from_pandas(overlay(ShowerLibrary.shipped(), events, np.random.default_rng(0)))


def _save(table, name):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    table.write_csv(path) if path.suffix == ".csv" else table.write_parquet(path)


def clustering():
    hits = _hits(24).with_columns(pl.col("uniqueID").hash().reinterpret(signed=True))
    train, test = hits.filter(pl.col("event") < 16), hits.filter(pl.col("event") >= 16)
    for names, table in {
        ("events/a.parquet", "hits/a.parquet", "train/a.csv", "train.parquet", "train_sample.parquet"): train,
        ("events/b.parquet", "labelled_test/b.csv", "labelled.parquet"): test,
        ("test.csv", "test.parquet"): test.drop("clusterID", "Efrac"),
        ("solution.csv",): test.select("uniqueID", "clusterID", "E"),
        ("submission.csv",): grid_submission(test),
        ("other.csv",): grid_submission(test, 80),
    }.items():
        for name in names:
            _save(table, name)
    prepare(
        "clustering",
        Sources(train=[Path("train.parquet")], test=[Path("test.csv")], solution=[Path("solution.csv")]),
        "bundle",
    )
    Path("rules.md").write_text("Be kind.")


def energy():
    for seed, name in enumerate(["pions", "pions_1", "pions_2", "electrons_1", "electrons_2"]):
        write_calochallenge(f"{name}.hdf5", *toy_showers(1200 if name == "pions" else 300, seed=seed))
    Path("binning.xml").write_text(PIONS.to_xml())
    prepare("energy", Sources(labelled=[Path("pions.hdf5")]), "pions")


def continuation():
    hits = pl.DataFrame(toy_events(120))
    _save(hits, "labelled.parquet")
    np.savez("embeddings.npz", embedding=hits.select("posx", "posy").to_numpy())
    prepare("continuation", Sources(labelled=[Path("labelled.parquet")]), "showers")


def root_files():
    import uproot

    from tests.support.root_files import Event, write_edm4hep

    hits = pl.DataFrame(toy_events(40))
    events = []
    for own in hits.partition_by("event"):
        events.append(event := Event())
        for particle, layer, energy, *at in own.select(
            pl.col("clusterID").rank("dense"), "iz", "E", "posx", "posy", "posz"
        ).rows():
            event.calorimeter_hit([(particle, 1.0)], layer=layer, energy=energy, at=at)
    write_edm4hep("run1.edm4hep.root", events[:20])
    write_edm4hep("run2.edm4hep.root", events[20:])
    branches = {
        "entry": "event",
        "edep": "E",
        "layer": "iz",
        "mc_index": "clusterID",
        "x": "posx",
        "y": "posy",
        "z": "posz",
    }
    with uproot.recreate("hits.root") as file:
        file.mkrntuple("hits", {branch: hits[column].to_numpy() for branch, column in branches.items()})


def species():
    rng = np.random.default_rng(0)
    pion = rng.integers(0, 2, 500)
    _save(pl.DataFrame({"depth": rng.normal(pion), "width": rng.normal(pion), "pion": pion}), "showers.csv")
