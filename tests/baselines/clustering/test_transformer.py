from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial.distance import squareform

from caloarena.baselines.clustering.transformer.inputs import Hits
from caloarena.baselines.clustering.transformer.linkage import link
from caloarena.baselines.registry import get_entry
from tests.support.clustering_baselines import events_of, same_partition, score_of
from tests.support.showers import shower_table

REAL_EVENT = Path(__file__).parents[4] / "shared/data/public/lfhcal_powerweek_event27001.csv"
TINY = {
    "tokens": 48,
    "training_tokens": 32,
    "width": 32,
    "token_blocks": 2,
    "soft_blocks": 1,
    "batch_size": 2,
    "device": "cpu",
}


@pytest.fixture(scope="module")
def shipped():
    return get_entry("transformer").load(device="cpu")


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 2**32), st.lists(st.integers(1, 4), min_size=2, max_size=20), st.floats(0.1, 0.9))
def test_weighted_linkage_equals_scipys_on_repeated_points(seed, weights, threshold):
    distances = squareform(np.random.default_rng(seed).random(len(weights) * (len(weights) - 1) // 2))
    copies = np.repeat(np.arange(len(weights)), weights)
    expected = fcluster(average(squareform(distances[np.ix_(copies, copies)])), 1 - threshold, "distance")
    found = link((1 - distances).astype(np.float32), np.array(weights, np.float32), threshold)
    assert same_partition(found[copies], expected)


@pytest.mark.parametrize("value", [0, 0.5, np.nan])
def test_linkage_ends_on_ties_and_nonsense(value):
    assert link(np.full((4, 4), value, np.float32), np.ones(4, np.float32), 0.5).tolist() == [0, 1, 2, 3]


def test_the_shipped_model_is_small_and_far_ahead_of_the_winner(shipped, unseen_hits):
    assert get_entry("transformer").shipped_model.stat().st_size <= 5_000_000
    winner = score_of(get_entry("kmeans-a-plain").load(), unseen_hits)
    assert 1 - score_of(shipped, unseen_hits) < 0.4 * (1 - winner)


@pytest.mark.skipif(not REAL_EVENT.exists(), reason="the real 2023 event is not ours to ship")
def test_it_transfers_to_a_real_event(shipped):
    assert score_of(shipped, pd.read_csv(REAL_EVENT)) >= 0.92


def test_the_order_of_rows_does_not_matter(shipped, unseen_hits):
    hits = unseen_hits.query("event == 0")
    shuffled = shipped.predict(hits.sample(frac=1, random_state=0)).sort_index()
    assert shuffled.equals(shipped.predict(hits))


def test_padding_does_not_change_a_hits_encoding(shipped, unseen_hits):
    small, large = events_of(unseen_hits.query("event == 0 and E > 0.3 or event == 1"))

    @torch.inference_mode()
    def first_events_state(*events):
        hits = Hits.pad(events, length=shipped.tokens)
        return shipped.network(hits, shipped.network.by_energy(hits)).state[0, : len(small)]

    torch.testing.assert_close(first_events_state(small), first_events_state(small, large), atol=2e-3, rtol=0)


def test_a_padded_batch_is_labelled_like_its_events(shipped, unseen_hits):
    events = events_of(unseen_hits.query("event == 0 and E > 0.3 or event == 1"))
    with torch.inference_mode():
        together = list(shipped._cluster_batch(events, shipped.torch_device))
        for event, labels in zip(events, together, strict=True):
            assert np.mean(labels == next(shipped._cluster_batch([event], shipped.torch_device))) > 0.99


def test_training_on_showers_learns_and_repeats_and_resumes(tmp_path, unseen_hits):
    shower_table(100).to_parquet(tmp_path / "library.parquet")

    def train(baseline):
        return baseline.fit_files([tmp_path / "library.parquet"])

    entry = get_entry("transformer")
    brief, again, longer = (train(entry.create(**TINY, steps=steps)) for steps in (3, 3, 80))
    assert all(np.array_equal(brief.weights[name], again.weights[name]) for name in brief.weights)
    learnt = score_of(longer, unseen_hits)
    assert learnt > score_of(brief, unseen_hits) + 0.005
    resumed = train(entry.configure(longer, {"steps": 1, "learning_rate": 1e-6}))
    assert score_of(resumed, unseen_hits) == pytest.approx(learnt, abs=0.002)
