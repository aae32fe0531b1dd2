"""A small clustering bundle, and submissions to it of any quality."""

import numpy as np
import polars as pl

from caloarena.data.preparer import Sources, prepare

PARTICLES = 4


def labelled_hits(events=160, seed=0):
    """Blobs of hits, each within 40 cm of a multiple of 100 cm in x, so that positions give the truth away."""
    rng = np.random.default_rng(seed)
    event, particle = (each.ravel() for each in np.meshgrid(range(events), np.arange(48) % PARTICLES, indexing="ij"))
    layer = rng.integers(0, 7, len(event))
    return pl.DataFrame(
        {
            "event": event,
            "E": rng.exponential(1, len(event)) + 0.01,
            "iz": layer,
            "posx": (particle - 2) * 100 + rng.uniform(-40, 40, len(event)),
            "posy": rng.uniform(-40, 40, len(event)),
            "posz": 365.0 + 20 * layer,
            "clusterID": particle,
        }
    )


def small_bundle(folder, seed=1):
    labelled_hits().write_parquet(folder / "labelled.parquet")
    sources = Sources(labelled=[folder / "labelled.parquet"], test_fraction=0.5)
    return prepare("clustering", sources, folder / "bundle", seed=seed)


def answer(bundle, wrong=0.0, seed=0):
    """Return a submission in which this share of the hits gets a random label."""
    hits = pl.read_parquet(bundle.public / "test.parquet")
    rng = np.random.default_rng(seed)
    labels = np.rint(hits["posx"].to_numpy() / 100).astype(int) + 2
    labels = np.where(rng.random(len(hits)) < wrong, rng.integers(0, PARTICLES, len(hits)), labels)
    return hits.select("uniqueID", clusterID=labels)


def answer_csv(bundle, wrong=0.0, seed=0):
    return answer(bundle, wrong, seed).write_csv().encode()
