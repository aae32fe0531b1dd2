"""What must hold for every clustering baseline, as it ships."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from caloarena.baselines.registry import entries, get_entry
from tests.support.clustering_baselines import hits_at, score_of

NAMES = [entry.name for entry in entries() if entry.task == "clustering"]
QUICK_TRAINING = {
    "seed-graph": {"steps": 20},
    "autoencoder": {"steps": 20},
    "transformer": {"steps": 2, "batch_size": 1, "tokens": 32, "training_tokens": 32, "width": 16, "token_blocks": 2},
}
LEAST_SCORES = {"kmeans": 0.68, "autoencoder": 0.7, "transformer": 0.92} | dict.fromkeys(
    ["kmeans-e", "kmeans-slopes", "antikt", "topological", "dbscan", "seed-graph"], 0.81
)


@cache
def shipped(name):
    return get_entry(name).load(device="cpu")


@pytest.mark.parametrize("name", NAMES)
def test_it_scores_well_on_hits_like_the_real_ones(name, unseen_hits):
    depth = np.random.default_rng(0).integers(-4, 5, len(unseen_hits)) * 2
    hits = unseen_hits[["event", "E", "iz", "posx", "posy", "posz", "clusterID"]].assign(
        posz=unseen_hits["posz"] + depth
    )
    assert score_of(shipped(name), hits) > LEAST_SCORES.get(name, 0.73)


@pytest.mark.parametrize("name", NAMES)
def test_it_labels_degenerate_events(name):
    events = [
        hits_at((1.0, 50, 50, 0)),
        hits_at((0.0, 50, 50, 0)),
        hits_at((0.001, 50, 50, 0), (-0.001, 55, 50, 1)),
        hits_at(*[(2.0, 50, 50, 3)] * 50),
        hits_at((2.0, 0, 0, 0), (1.0, 0, 0, 40), (1.0, -9000, 3, -2)).assign(posz=[0, 0, -400]),
    ]
    hits = pd.concat(event.assign(event=number) for number, event in enumerate(events))
    submission = shipped(name).predict(hits)
    assert submission["uniqueID"].tolist() == list(range(len(hits)))
    assert submission["clusterID"].between(0, 2).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_predicts_as_before(name, unseen_hits, tmp_path):
    entry, hits = get_entry(name), unseen_hits.query("E > 0.2")
    trained = entry.create(seed=3, device="cpu", **QUICK_TRAINING.get(name, {})).fit(hits)
    entry.save(trained, tmp_path / "model")
    loaded = entry.load(tmp_path / "model", device="cpu")
    assert loaded.settings() == trained.settings()
    pd.testing.assert_frame_equal(loaded.predict(hits.head(500)), trained.predict(hits.head(500)))
