import doctest
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import homogeneity_completeness_v_measure

from benchmarks import usual_scorer
from caloarena.scorer.clustering import metrics
from caloarena.scorer.clustering.metrics import v_score
from caloarena.scorer.errors import InputError
from caloarena.scorer.scoring import open_solution, score
from tests.support.clustering import grid_submission, labelled_hits, with_usage

REAL_EVENT = Path(__file__).parents[4] / "shared/data/public/lfhcal_powerweek_event27001.csv"
HITS = with_usage(labelled_hits(20))
SUBMISSION = grid_submission(HITS)


def scored(submission=SUBMISSION, solution=HITS):
    return score(submission, solution, task="clustering")


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for split, figures in theirs.items():
        assert {name: ours[split][name] for name in figures} == pytest.approx(figures, abs=1e-12)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 5), st.integers(1, 4)), min_size=1, max_size=30))
def test_a_weight_counts_like_so_many_hits_in_scikit_learn(hits):
    truth, predicted, weight = np.array(hits).T
    for ours, repeats in ((v_score(truth, predicted), 1), (v_score(truth, predicted, energy=weight), weight)):
        theirs = homogeneity_completeness_v_measure(truth.repeat(repeats), predicted.repeat(repeats))
        assert (ours.homogeneity, ours.completeness, ours.score) == pytest.approx(theirs, abs=1e-9)


@pytest.mark.skipif(not REAL_EVENT.exists(), reason="the 2023 event is not distributed with CaloArena")
def test_the_2023_scorers_answer_for_a_real_event():
    hits = pd.read_csv(REAL_EVENT)
    result = v_score(hits.clusterID, hits.posx // 50 * 100 + hits.posy // 50, energy=hits.E)
    known = (0.8756477164, 0.7896473761, 0.8304269012)
    assert (result.homogeneity, result.completeness, result.score) == pytest.approx(known, abs=1e-10)


LABELLINGS = {
    "grid": SUBMISSION,
    "perfect": HITS.select("uniqueID", "clusterID"),
    "one hit per cluster": HITS.select("uniqueID", clusterID="uniqueID"),
    "one cluster per event": HITS.select("uniqueID", clusterID="event"),
}
SOLUTIONS = {
    "plain": HITS,
    "one particle per event": HITS.with_columns(clusterID="event"),
    "hits without energy": HITS.with_columns(E=pl.col("E") * (pl.col("posx") > -20)),
    "usage varies within events": HITS.with_columns(pl.col("Usage").shuffle(0)),
}


@pytest.mark.parametrize("labelling", LABELLINGS)
@pytest.mark.parametrize("solution", SOLUTIONS)
def test_agrees_with_the_usual_scorer(labelling, solution):
    submission, hits = LABELLINGS[labelling], SOLUTIONS[solution]
    with np.errstate(invalid="ignore"):  # SciPy's entropy of an event without energy
        assert_same(scored(submission, hits), usual_scorer.score(hits.to_pandas(), submission.to_pandas()))


@pytest.mark.parametrize(
    ("submission", "solution"),
    [
        (SUBMISSION.reverse(), HITS.sample(fraction=1, shuffle=True, seed=1)),
        (SUBMISSION.with_columns(clusterID=pl.format("c{}", "clusterID")).to_pandas(), HITS.to_pandas()),
        (SUBMISSION.with_columns(pl.col("clusterID").rank("dense").over(HITS["event"]).cast(int) - 2), HITS),
        (SUBMISSION, HITS.with_columns(pl.col("clusterID").rank("dense").over("event"))),
        (SUBMISSION, HITS.with_columns(pl.col("E") * 1000, pl.col("Usage").str.to_uppercase())),
    ],
    ids=["row order", "text labels", "labels reused between events", "true labels reused", "units and case"],
)
def test_invariance(submission, solution):
    assert_same(scored(submission, solution), scored())


def test_the_score_falls_as_labels_are_spoiled():
    rng = np.random.default_rng(0)
    truth = HITS["clusterID"].to_numpy()
    spoiled = [np.where(rng.random(len(truth)) < share, 0, truth) for share in (0, 0.1, 0.4, 1)]
    scores = [v_score(truth, labels, energy=HITS["E"], event=HITS["event"]).score for labels in spoiled]
    assert scores[0] == 1 > scores[1] > scores[2] > scores[3] == 0


def test_ignored_rows_count_nowhere_and_no_usage_means_all():
    ignored = HITS.with_columns(pl.col("Usage").replace("Private", "ignored"))
    assert scored(solution=ignored) == {"public": scored()["public"]}
    whole = v_score(HITS["clusterID"], SUBMISSION["clusterID"], energy=HITS["E"], event=HITS["event"])
    assert scored(solution=HITS.drop("Usage")) == {"all": vars(whole)}


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        (HITS.drop("event"), "no column event"),
        (pl.DataFrame({"uniqueID": range(30_000), "clusterID": 0, "E": 1}), "no column event"),
        (HITS.with_columns(Usage=pl.lit("Test")), "Public, Private or Ignored, not 'Test'"),
        (HITS.with_columns(Usage=pl.lit("Ignored")), "nothing to score"),
        (HITS.with_columns(-pl.col("E")), "cannot be negative"),
        (pl.concat([HITS, HITS.head(1)]), "1 repeated id"),
    ],
)
def test_bad_solutions(solution, message):
    with pytest.raises(InputError, match=message):
        scored(solution=solution)


def test_a_small_table_without_event_is_one_event(caplog):
    event = HITS.filter(event=0).drop("Usage")
    result = score(grid_submission(event), event.select("uniqueID", "clusterID", "E"), task="clustering")
    assert result == score(grid_submission(event), event, task="clustering")
    assert "scored as one event" in caplog.text


def test_bad_arrays():
    with pytest.raises(InputError, match="truth has 2, predicted has 1"):
        v_score([1, 2], [1])
    with pytest.raises(InputError, match="empty truth"):
        v_score([1, None], [1, None])
    with pytest.raises(InputError, match="no rows"):
        v_score([], [])
    with pytest.raises(InputError, match="one value per hit"):
        v_score(HITS, SUBMISSION)


def test_tables_for_a_custom_metric_give_the_same_score():
    reused = SUBMISSION.with_columns(pl.col("clusterID") % 10_000).reverse()
    solution, submission = open_solution(HITS, task="clustering")[1].tables(reused)
    assert solution["uniqueID"].equals(submission["uniqueID"])
    assert_same(scored(), usual_scorer.score(solution.to_pandas(), submission.to_pandas()))


def test_a_corrected_truth_takes_new_labels_and_keeps_usage():
    task, truth = open_solution(HITS, task="clustering")
    statistics = truth.corrected(SUBMISSION.reverse()).statistics(SUBMISSION)
    assert task.summarize(statistics)["score"] == 1
    assert statistics["split"].equals(truth.statistics(SUBMISSION)["split"])
    with pytest.raises(InputError, match=r"The solution must .* 1 missing id"):
        truth.corrected(SUBMISSION.slice(1))


def test_the_docstring_example():
    assert doctest.testmod(metrics) == (0, 1)
