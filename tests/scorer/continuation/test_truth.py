import gzip
import json
from dataclasses import asdict

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss

from caloarena.scorer.continuation import ranker
from caloarena.scorer.continuation.truth import ContinuationTruth, Role
from caloarena.scorer.errors import BundleError, InputError, SubmissionError
from caloarena.scorer.scoring import evaluate, score
from tests.support.continuation import toy_bundle, toy_events, true_scores


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    return toy_bundle(tmp_path_factory.mktemp("continuation"), toy_events(80, hits_per_particle=15, layers=3))


@pytest.fixture(scope="module")
def bundle(prepared):
    return prepared[0]


@pytest.fixture(scope="module")
def perfect(prepared):
    return true_scores(*prepared)


@pytest.fixture(scope="module")
def noisy(perfect):
    return perfect.assign(score=(0.25 * perfect.score + 0.75 * np.random.default_rng(0).random(len(perfect))).round(4))


@pytest.fixture(scope="module")
def embeddings(prepared):
    hits = prepared[1]
    vectors = np.eye(4)[hits.clusterID] + np.random.default_rng(0).normal(0, 0.4, (len(hits), 4))
    return pd.DataFrame(vectors.astype(np.float32)).add_prefix("e").assign(uniqueID=hits.uniqueID)


def save_arrays(path, kind, **arrays):
    if kind == "npz":
        with path.open("wb") as file:
            np.savez_compressed(file, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


def test_the_score_falls_as_a_submission_is_degraded(bundle, perfect, noisy):
    submissions = (perfect, noisy, bundle.public / "sample_submission.csv", perfect.assign(score=-perfect.score))
    for split in ("public", "private"):
        best, middle, constant, reversed_ = (score(submission, bundle)[split]["score"] for submission in submissions)
        assert (best, constant, reversed_) == (1, 0.5, 0)
        assert 0.7 < middle < 0.85


def test_summaries_hold_no_counts(bundle, noisy):
    assert list(score(noisy, bundle)["public"]) == [metric.name for metric in bundle.task.metrics]


def test_pair_scores_in_every_form(bundle, noisy, tmp_path):
    shuffled, upload = noisy.sample(frac=1, random_state=0), tmp_path / "upload"
    expected = score(noisy, bundle)
    upload.write_bytes(
        gzip.compress(shuffled.set_axis(["PairID", " Score"], axis=1).to_csv(sep=";", decimal=",").encode())
    )
    assert score(upload, bundle) == expected
    shuffled.assign(anchor=0, uniqueID=0).to_parquet(upload)
    assert score(upload, bundle) == expected
    for kind in ("npz", "hdf5"):
        arrays = {"pairID": shuffled.pairID.to_numpy(">u4"), "score": shuffled.score.to_numpy()}
        assert score(save_arrays(upload, kind, **arrays), bundle) == expected


def test_embeddings_in_every_form(bundle, embeddings, tmp_path):
    shuffled, upload = embeddings.sample(frac=1, random_state=0), tmp_path / "upload"
    expected = score(embeddings, bundle)
    assert 0.75 < expected["public"]["score"] < 1
    assert expected["public"]["ranker_c"] in ranker.C_CHOICES
    shuffled.iloc[:, ::-1].to_csv(upload)
    assert score(upload, bundle) == expected
    shuffled.to_parquet(upload)
    assert score(upload, bundle) == expected
    columns = {name: column.to_numpy() for name, column in shuffled.items()}
    matrix = {"uniqueID": columns["uniqueID"], "embedding": shuffled.drop(columns="uniqueID").to_numpy(np.float64)}
    for kind, arrays in (("npz", matrix), ("hdf5", matrix), ("npz", columns)):
        assert score(save_arrays(upload, kind, **arrays), bundle) == expected


def test_both_forms_are_scored_on_the_same_events_and_never_on_the_rankers(bundle, prepared, noisy, embeddings):
    truth = bundle.truth()
    assert np.bincount(truth.roles).tolist() == [32, 32, 13, 3]
    assert evaluate(noisy, bundle).statistics["split"].equals(evaluate(embeddings, bundle).statistics["split"])
    private = prepared[1].event.isin(truth.events(Role.PRIVATE))
    spoilt = embeddings.assign(e0=embeddings.e0.mask(private, 0))
    assert score(spoilt, bundle)["public"] == score(embeddings, bundle)["public"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pairs, hits: pairs.iloc[1:], "1 missing id"),
        (lambda pairs, hits: pairs.assign(score=pairs.score.mask(pairs.pairID == 5, np.inf)), "score"),
        (lambda pairs, hits: pairs.rename(columns={"score": "p"}), "no column score"),
        (lambda pairs, hits: pairs.rename(columns={"pairID": "id"}), "neither pairID nor uniqueID"),
        (lambda pairs, hits: pairs.assign(uniqueID=0, e0=0), "both pair scores and embeddings"),
        (lambda pairs, hits: hits[["uniqueID"]].assign(score=0), "scores belong to pairs"),
        (lambda pairs, hits: hits[["uniqueID"]].assign(clusterID=0), "no embeddings. Give the columns pairID and"),
        (lambda pairs, hits: hits.assign(uniqueID=hits.uniqueID - 1), "1 unknown id"),
        (lambda pairs, hits: pd.concat([hits, hits[:2]]), "2 repeated ids"),
        (lambda pairs, hits: hits.drop(columns="e1"), "no e1"),
        (lambda pairs, hits: hits.assign(e2=np.nan), "e2"),
        (lambda pairs, hits: pd.DataFrame(np.zeros((3, 257))).add_prefix("e").join(hits.uniqueID), "257 numbers"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(bundle, noisy, embeddings, change, message):
    with pytest.raises(SubmissionError, match=message):
        score(change(noisy, embeddings), bundle)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"embedding": np.zeros((3, 2))}, "neither pairID nor uniqueID"),
        ({"uniqueID": np.arange(4), "embedding": np.zeros((3, 2))}, r"needs the arrays .* \(3, 2\)"),
        ({"uniqueID": np.arange(3), "a": np.zeros((3, 2)), "b": np.zeros((3, 2))}, "needs the arrays"),
        ({"uniqueID": np.arange(3), "embedding": np.zeros((3, 257))}, "257 numbers"),
        ({"uniqueID": np.arange(3), "embedding": np.full((3, 2), 1e300)}, "NaN or infinite"),
        ({"uniqueID": np.arange(0), "embedding": np.zeros((0, 2))}, "no rows"),
        ({"uniqueID": np.arange(3) + 0.5, "embedding": np.zeros((3, 2))}, "uniqueID"),
        ({"uniqueID": np.arange(3), "embedding": np.array([{}, {}, {}])}, "pickled"),
        ({"pairID": np.arange(3), "score": np.zeros(2)}, "one length"),
        ({"pairID": np.arange(3), "score": np.full(3, np.nan)}, "score"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(bundle, tmp_path, arrays, message):
    with pytest.raises(SubmissionError, match=message):
        score(save_arrays(tmp_path / "upload", "npz", **arrays), bundle)


def test_a_fit_that_does_not_converge_fails_the_submission(bundle, embeddings, monkeypatch):
    monkeypatch.setattr(ranker, "MOST_ITERATIONS", 1)
    with pytest.raises(SubmissionError, match="did not converge"):
        score(embeddings, bundle)


def test_the_report_agrees_with_the_score_and_scikit_learn(bundle, noisy):
    figures = {figure.title: figure.columns for figure in bundle.truth().report(noisy, "public")}
    json.dumps(figures, allow_nan=False)
    summary = score(noisy, bundle)["public"]
    assert figures["Accuracy and retrieval"]["This submission"] == [round(value, 3) for value in summary.values()]
    solution, submitted = (table.to_pandas() for table in bundle.truth().tables(noisy))
    same, probability = solution.same[solution.Usage == "Public"], submitted.score[solution.Usage == "Public"]
    assert figures["Probabilities"] == {
        "Log loss": [pytest.approx(log_loss(same, probability.clip(1e-7, 1 - 1e-7)), abs=6e-4)],
        "Brier score": [pytest.approx(brier_score_loss(same, probability), abs=6e-4)],
    }
    assert figures["Reliability"]["Observed"][::9] == [0, 1]
    assert figures["Accuracy by layer"]["Anchor's layer"] == [0, 1]


def test_the_public_report_ignores_other_events_and_small_bins(bundle, noisy, embeddings):
    truth = bundle.truth()
    solution = truth.tables(noisy)[0].to_pandas()
    public = solution[solution.Usage == "Public"]
    spoilt = noisy.assign(score=noisy.score.where(noisy.pairID.isin(public.pairID), 0))
    assert [*map(asdict, truth.report(spoilt, "public"))] == [*map(asdict, truth.report(noisy, "public"))]

    singled_out = noisy.pairID.isin(public.pairID[public.event.isin(public.event.unique()[:29])])
    reliability = truth.report(noisy.assign(score=1.0 * singled_out), "public")[-1]
    assert reliability.title != "Reliability"
    for not_probabilities in (noisy.assign(score=noisy.score * 2), embeddings):
        assert truth.report(not_probabilities, "public")[-1].title == "Coverage"


def test_a_submission_that_was_read_once_stands_in_for_its_file(bundle, noisy, embeddings, tmp_path):
    truth = bundle.truth()
    for submission in (noisy, embeddings):
        submission.to_parquet(tmp_path / "upload")
        read = truth.read_once(tmp_path / "upload")
        (tmp_path / "upload").unlink()
        assert truth.statistics(read).equals(truth.statistics(submission))
        assert truth.report(read, "all") == truth.report(submission, "all")
        assert truth.display(read, 1) == truth.display(submission, 1)


def test_the_report_breaks_down_as_the_definition_does(bundle, noisy):
    truth = bundle.truth()
    figures = {figure.title: figure.columns for figure in truth.report(noisy, "all")}
    solution, submitted = (table.to_pandas() for table in truth.tables(noisy))
    lead = (solution.triplet * submitted.score)[solution.triplet != 0].groupby(solution.anchor).sum()
    anchors = solution.drop_duplicates("anchor").set_index("anchor").loc[lead.index]
    layer = pd.read_parquet(bundle.public / "test.parquet").set_index("uniqueID").iz
    anchors = anchors.assign(credit=(np.sign(lead) + 1) / 2, iz=layer)
    by_layer = anchors.groupby(["iz", "event", "particle"]).credit.mean().groupby(["iz", "event"]).mean()
    expected = by_layer.groupby("iz").mean().tolist()
    assert figures["Accuracy by layer"]["Triplet accuracy"] == pytest.approx(expected, abs=6e-4)

    distance = noisy.assign(score=-truth.answers.pairs.distances(truth.hits.position))
    accuracy = truth.report(distance, "all")[0].columns
    assert accuracy["Nearest in space"] == accuracy["This submission"]


def test_a_small_test_set_gets_no_report(tmp_path):
    bundle, hits = toy_bundle(tmp_path, toy_events(10))
    assert bundle.truth().report(true_scores(bundle, hits), "public") == []


def test_compare_and_display(bundle, perfect, noisy):
    truth = bundle.truth()
    agreement, tally, failures = truth.compare({"a": perfect, "b": perfect.assign(score=-perfect.score), "c": perfect})
    assert agreement.columns["Triplets decided alike"] == [1, 0, 1, 0, 1, 0, 1, 0, 1]
    assert tally.columns["Triplets"] == [0, 0, 1, 0]
    assert set(failures.columns[failures.colour]) == {0, None}
    assert truth.compare({"a": perfect}) == []
    assert set(truth.display(perfect, 0).group) == {"right", "no continuation"}
    assert "wrong" in truth.display(noisy.assign(score=-noisy.score), 0).group
    assert truth.display(perfect, 80) is None


def test_labels_can_be_corrected(bundle, prepared, perfect, tmp_path):
    truth = bundle.truth()
    assert truth.corrected(truth.labels(None)).statistics(perfect)["triplet_accuracy"].min() == 1
    relabelled = prepared[1].assign(clusterID=np.random.default_rng(0).integers(3, size=len(prepared[1])))
    truth.corrected(relabelled).save(tmp_path)
    corrected = ContinuationTruth.load(tmp_path)
    assert corrected.statistics(true_scores(bundle, relabelled))["triplet_accuracy"].min() == 1
    assert corrected.statistics(perfect)["triplet_accuracy"].mean() < 0.6
    with pytest.raises(InputError, match=r"The solution .* 1 missing id"):
        truth.corrected(relabelled[1:])
    (tmp_path / "same.npy").unlink()
    with pytest.raises(BundleError, match="damaged"):
        ContinuationTruth.load(tmp_path)


def test_warming_up_scores_both_forms(bundle, monkeypatch):
    seen, statistics = [], ContinuationTruth.statistics
    monkeypatch.setattr(ContinuationTruth, "statistics", lambda *arguments: seen.append(statistics(*arguments)))
    bundle.task.warm_up()
    assert ["ranker_c" in table.columns for table in seen] == [False, True]
