import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from caloarena.baselines.continuation.supply import Overlays, StoredEvents
from caloarena.baselines.registry import entries, get_entry
from caloarena.cli.main import main
from caloarena.data.continuation.probe import probe
from caloarena.data.library.showers import ShowerLibrary
from caloarena.data.overlay import overlay
from caloarena.scorer.continuation.answers import make_answers
from caloarena.scorer.continuation.hits import Hits
from caloarena.scorer.continuation.metrics import event_metrics, mean_of_defined
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.errors import InputError
from caloarena.scorer.scoring import score
from tests.support.continuation import toy_bundle, toy_events

NAMES = [entry.name for entry in entries() if entry.task == "continuation"]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Its layers run against z, so that the order of the pairs is not that of the test file."""
    table = toy_events(6)
    return toy_bundle(tmp_path_factory.mktemp("gap"), table.assign(posz=500 - 20.0 * table.iz), layer_gap=2)[0]


@pytest.mark.parametrize("name", NAMES)
def test_every_shipped_baseline_writes_a_valid_submission(bundle, tmp_path, name):
    command = ["baseline", "predict", name, str(bundle.public / "test.parquet"), "--out", str(tmp_path / "out.csv")]
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    assert 0.2 < score(tmp_path / "out.csv", bundle)["public"]["score"] < 1


def test_scores_belong_to_the_listed_pairs(bundle):
    hits, pairs = (pd.read_parquet(bundle.public / f"{name}.parquet") for name in ("test", "pairs"))
    position = hits.set_index("uniqueID")[["posx", "posy", "posz"]]
    expected = -np.linalg.norm(position.loc[pairs.anchor].to_numpy() - position.loc[pairs.candidate].to_numpy(), axis=1)
    baseline = get_entry("spatial-distance").load(layer_gap=2)
    listed = baseline.predict(hits[::-1], pairs.sample(frac=1, random_state=0)).sort_values("pairID")
    for submission in (listed, baseline.predict(hits)):
        assert submission.pairID.tolist() == pairs.pairID.tolist()
        np.testing.assert_allclose(submission.score, expected)
    with pytest.raises(InputError, match="hits that the test file does not have"):
        baseline.predict(hits[hits.event > 0], pairs)


def test_evaluating_a_labelled_file_agrees_with_the_probe(tmp_path):
    toy_events(2).to_csv(tmp_path / "hits.csv")
    found = get_entry("directional-distance").load().evaluate_file(tmp_path / "hits.csv")
    expected = probe([tmp_path / "hits.csv"])["scores"]["direction_distance"]
    assert (found["score"], found["top1_competing"]) == (expected["triplet_accuracy"], expected["top1_competing"])


@pytest.mark.parametrize("name", ["raw-ranker", "embedding-ranker"])
def test_rankers_learn_and_are_saved(bundle, tiny_backbone, tmp_path, name):
    entry, settings = get_entry(name), {"backbone": tiny_backbone} if name == "embedding-ranker" else {}
    with pytest.raises(InputError, match="no model yet"):
        entry.create(**settings).predict(toy_events(1))
    model = entry.create(**settings).fit(toy_events(30, seed=1))
    entry.save(model, tmp_path / "model")
    assert model.report["validation triplet accuracy"] > (0.52 if settings else 0.6)  # that backbone is untrained
    assert entry.load(tmp_path / "model").predict(toy_events(2)).equals(model.predict(toy_events(2)))


def test_training_validation_and_test_parts_share_nothing():
    for supply, members in (
        (Overlays(ShowerLibrary.shipped().trainable()), lambda part: part.library.numbers),
        (StoredEvents(Hits.from_table(toy_events(10))), lambda part: part.hits.event_ids),
    ):
        training, held_out = supply.hold_out()
        parts = [members(part).tolist() for part in (training, *held_out.halves())]
        assert all(parts)
        assert sorted(member for part in parts for member in part) == members(supply).tolist()


def test_the_shipped_classifier_is_far_ahead_on_unseen_showers():
    library = ShowerLibrary.shipped()
    hits = Hits.from_table(overlay(library.where(library.reserved), 16, np.random.default_rng(0)))
    answers = make_answers(hits, Rules())
    raw, embedding, classifier = (
        mean_of_defined(event_metrics(answers, get_entry(name).load().score(hits, answers.pairs))["triplet_accuracy"])
        for name in ("raw-ranker", "embedding-ranker", "pair-classifier")
    )
    assert raw + 0.05 < embedding < classifier
    assert classifier > raw + 0.15
