import numpy as np
import pytest

from caloarena.scorer.continuation import ranker
from caloarena.scorer.continuation.answers import make_answers, triplet_draws
from caloarena.scorer.continuation.hits import Hits
from caloarena.scorer.continuation.instances import THRESHOLDS, instance_probe
from caloarena.scorer.continuation.metrics import event_metrics
from caloarena.scorer.continuation.ranker import FitError, fit_ranker
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.continuation.study import EventSplit
from caloarena.scorer.errors import InputError
from tests.support.continuation import plain_answers, plain_ranker, toy_events

FIT, VALIDATION = np.arange(4), np.arange(4, 6)


@pytest.fixture(scope="module")
def hits():
    return Hits.from_table(toy_events(8))


@pytest.fixture(scope="module")
def answers(hits):
    return make_answers(hits, Rules())


def one_hot(hits):
    return np.eye(4, dtype=np.float32)[hits.columns["clusterID"]]


@pytest.mark.parametrize("c", [0.01, 10])
def test_ranker_matches_scikit_learn_on_symmetric_examples(hits, answers, c):
    features = hits.raw_features()
    triplets = plain_answers(hits, triplet_draws(hits, 0))[1]
    fitted = fit_ranker(features, answers, FIT, VALIDATION, choices=[c])
    np.testing.assert_allclose(fitted.weights, plain_ranker(hits, features, triplets, FIT, c), rtol=1e-3, atol=1e-4)
    expected = np.abs(features[answers.pairs.anchor].astype(float) - features[answers.pairs.candidate]) @ fitted.weights
    np.testing.assert_allclose(fitted.score(features, answers.pairs), expected, atol=1e-12)


def test_c_is_chosen_on_validation_events_alone(hits, answers):
    features = np.column_stack([hits.raw_features(), np.random.default_rng(0).normal(size=(len(hits), 60))]).astype("f")
    fitted = fit_ranker(features, answers, FIT, VALIDATION)
    accuracy = event_metrics(answers, fitted.score(features, answers.pairs))["triplet_accuracy"]
    assert list(fitted.validation) == [0.01, 0.1, 1, 10]
    assert accuracy[VALIDATION].mean() == pytest.approx(fitted.validation[fitted.c]) == max(fitted.validation.values())

    features[hits.offsets[6] :] = 0
    assert np.array_equal(fit_ranker(features, answers, FIT, VALIDATION).weights, fitted.weights)


@pytest.mark.parametrize(("scale", "accuracy"), [(1, 1), (1e-30, 1), (3e38, 1), (0, 0.5)])
def test_separable_collinear_and_constant_embeddings_converge(hits, answers, scale, accuracy):
    features = np.tile(one_hot(hits), 3) * np.float32(scale)
    scores = fit_ranker(features, answers, FIT, VALIDATION).score(features, answers.pairs)
    assert event_metrics(answers, scores)["triplet_accuracy"].tolist() == [accuracy] * 8


def test_a_fit_that_does_not_converge_has_no_result(hits, answers, monkeypatch):
    monkeypatch.setattr(ranker, "MOST_ITERATIONS", 1)
    with pytest.raises(FitError, match="did not converge"):
        fit_ranker(one_hot(hits), answers, FIT, VALIDATION)
    result = instance_probe(hits, {"raw": hits.raw_features()})
    assert "did not converge" in result.failures["raw"]
    assert "raw" not in result.ari


def test_overlapping_splits_are_refused(hits, answers):
    with pytest.raises(InputError, match="fit and validation events overlap"):
        fit_ranker(one_hot(hits), answers, FIT, np.array([3, 4]))
    with pytest.raises(InputError, match="validation and test events overlap"):
        EventSplit(FIT, VALIDATION, np.array([5]))


def test_the_default_split_has_the_published_proportions():
    sizes = {events: tuple(map(len, vars(EventSplit.draw(events, 0)).values())) for events in (2, 3, 56, 2000)}
    assert sizes == {2: (0, 0, 2), 3: (1, 1, 1), 56: (32, 8, 16), 2000: (128, 32, 1840)}


def test_perfect_embeddings_reach_the_oracle_graph(hits):
    result = instance_probe(hits, {"raw": hits.raw_features(), "embedding": one_hot(hits)})
    assert result.events == {"fit": 4, "calibration": 2, "evaluation": 2}
    assert result.ari["embedding"].tolist() == result.ari["oracle_graph"].tolist()
    assert result.ari["raw"].mean() < 0.9 < result.ari["oracle_graph"].mean()
    assert set(result.thresholds.values()) <= set(THRESHOLDS)


def test_evaluation_events_do_not_affect_the_threshold(hits):
    noisy = one_hot(hits) + np.random.default_rng(0).normal(0, 0.2, (len(hits), 4)).astype(np.float32)
    spoilt = np.where((hits.columns["event"] % 4 == 3)[:, None], 0, noisy)
    result = instance_probe(hits, {"noisy": noisy, "spoilt": spoilt})
    assert result.thresholds["noisy"] == result.thresholds["spoilt"]
    assert result.ari["spoilt"].max() < 0.1 < result.ari["noisy"].min()


def test_the_instance_probe_needs_eight_events(hits):
    result = instance_probe(hits.select(range(7)), {"raw": hits.select(range(7)).raw_features()})
    assert not result.ari
    assert "needs 8 events" in result.failures["raw"]
