import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from caloarena.scorer.continuation.answers import make_answers, triplet_draws
from caloarena.scorer.continuation.frames import training_pairs
from caloarena.scorer.continuation.hits import Hits
from caloarena.scorer.continuation.metrics import METRICS, event_metrics
from caloarena.scorer.continuation.pairs import candidate_pairs, neighbour_pairs
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.errors import InputError
from tests.support.continuation import plain_answers, plain_metrics, toy_events


def scattered_hits(seed, size, spread):
    """Few distinct coordinates make ties common. Layers have gaps, and some hits lie on the beam axis."""
    rng = np.random.default_rng(seed)
    table = {name: rng.integers(-spread, spread + 1, size).astype(float) for name in ("posx", "posy", "posz")}
    table |= {name: rng.integers(2, size=size) for name in ("event", "system")}
    table |= {"side": rng.choice([-1, 1], size, p=[0.1, 0.9]), "iz": rng.choice([-1, 0, 1, 3], size)}
    return Hits.from_table(table | {"E": rng.random(size), "clusterID": rng.integers(3, size=size)})


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.integers(0, 10**6),
    st.integers(1, 900),
    st.sampled_from([0, 2, 6, 1000]),
    st.integers(1, 2),
    st.sampled_from([1, 1.25, 3]),
)
def test_candidates_triplets_coverage_and_metrics_match_the_definition(seed, size, spread, gap, ratio):
    hits = scattered_hits(seed, size, spread)
    answers = make_answers(hits, Rules(gap, ratio, seed))
    candidates, triplets, coverage = plain_answers(hits, triplet_draws(hits, seed), layer_gap=gap, distance_ratio=ratio)

    candidate = answers.pairs.candidate
    assert [own.tolist() for own in np.split(candidate, answers.pairs.starts[1:-1])] == [
        own.tolist() for own in candidates
    ]
    assert {anchor: (candidate[one], candidate[other]) for anchor, one, other in answers.triplets} == triplets
    assert list(answers.coverage().values()) == coverage

    scores = np.random.default_rng(seed).integers(4, size=len(candidate)).astype(float)
    expected = plain_metrics(hits, candidates, triplets, scores).reindex(columns=METRICS)
    np.testing.assert_allclose(pd.DataFrame(event_metrics(answers, scores)), expected, atol=1e-12)


@pytest.mark.parametrize(("size", "spread"), [(3, 4), (33, 4), (36, 4), (400, 4), (400, 0), (900, 1000)])
def test_neighbours_within_an_event_match_brute_force(size, spread):
    hits = scattered_hits(1, size, spread)
    pairs = neighbour_pairs(hits)
    for anchor in range(len(hits)):
        others = np.flatnonzero((hits.columns["event"] == hits.columns["event"][anchor]) & (np.arange(size) != anchor))
        squares = [((points[others] - points[anchor]) ** 2).sum(axis=1) for points in (hits.position, hits.direction)]
        expected = np.union1d(*(others[np.argsort(own, kind="stable")[:16]] for own in squares))
        assert pairs.candidate[pairs.starts[anchor] : pairs.starts[anchor + 1]].tolist() == expected.tolist()


def test_row_order_labels_and_other_events_change_nothing():
    table = toy_events(3).assign(uniqueID=lambda table: table.index)
    changed = table.sample(frac=1, random_state=1).assign(
        clusterID=lambda table: "p" + (7 - table.clusterID).astype(str)
    )
    columns = ["anchor", "candidate", "same", "triplet"]
    expected = training_pairs(table)
    pd.testing.assert_frame_equal(training_pairs(changed)[columns], expected[columns])
    alone = training_pairs(table[table.event == 2])
    assert alone[columns].to_numpy().tolist() == expected[expected.event == 2][columns].to_numpy().tolist()
    assert not training_pairs(table, seed=1).triplet.equals(expected.triplet)


def test_sharing_the_work_among_cores_changes_nothing():
    hits = Hits.from_table(toy_events(90))
    together, apart = make_answers(hits, Rules()), [make_answers(event, Rules()) for event in hits.batches(30)]
    assert len(hits) > 10_000
    assert np.array_equal(together.reach, np.concatenate([part.reach for part in apart]))
    assert np.array_equal(together.same, np.concatenate([part.same for part in apart]))


def test_candidates_need_no_labels():
    table = toy_events(2)
    unlabelled = candidate_pairs(Hits.from_table(table.drop(columns="clusterID")))
    assert np.array_equal(unlabelled.candidate, make_answers(Hits.from_table(table), Rules()).pairs.candidate)


def test_every_admissible_triplet_is_equally_likely():
    events, angles = 1200, np.arange(5.0)
    one = pd.DataFrame({"posx": [0, *np.cos(angles)], "posy": [0, *np.sin(angles)], "iz": [0, 1, 1, 1, 1, 1]})
    one = one.assign(posx=one.posx + 500, posz=400 + 20 * one.iz, E=1.0, clusterID=[0, 0, 1, 0, 1, 1])
    hits = Hits.from_table(pd.concat(one.assign(event=event) for event in range(events)))
    _, counts = np.unique(make_answers(hits, Rules()).triplets[:, 1:] % 5, axis=0, return_counts=True)
    assert (len(counts), counts.sum()) == (6, events)
    assert chisquare(counts).pvalue > 0.001


def test_perfect_constant_and_reversed_scores():
    answers = make_answers(Hits.from_table(toy_events(3)), Rules())
    same = answers.same.astype(float)
    for scores, accuracy in ((same, 1), (np.where(answers.same, 1e308, -1e308), 1), (0 * same, 0.5), (-same, 0)):
        assert event_metrics(answers, scores)["triplet_accuracy"].tolist() == [accuracy] * 3
    assert event_metrics(answers, same)["top1_competing"].tolist() == [1] * 3


@pytest.mark.parametrize("rules", [{"layer_gap": 0}, {"distance_ratio": 0.9}, {"distance_ratio": np.nan}, {"seed": -1}])
def test_impossible_rules_are_refused(rules):
    with pytest.raises(InputError):
        Rules(**rules)
