import io
import shutil

import polars as pl
import pytest

from caloarena.app.database import db
from caloarena.app.rules import console, intake, rescoring, results, submissions
from caloarena.app.rules.errors import RuleError
from caloarena.app.storage import storage
from caloarena.scorer.errors import InputError
from caloarena.scorer.scoring import score
from caloarena.worker import leases, scoring
from tests.support.bundles import answer, small_bundle

CLUSTER_COUNT = """
class ParticipantVisibleError(Exception):
    pass

def score(solution, submission, row_id_column_name):
    assert "Usage" not in solution and (solution[row_id_column_name] == submission[row_id_column_name]).all()
    clusters = submission["clusterID"].groupby(solution["event"]).nunique().mean()
    if clusters == 1:
        raise ParticipantVisibleError("One cluster is too few.")
    if clusters == 2:
        raise ValueError(f"secret: {solution['clusterID'].tolist()}")
    return clusters
"""


@pytest.fixture
def round_(arena):
    return arena.competition().rounds[0]


@pytest.fixture
def pair(arena, round_):
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    ada.first, bo.first = ada.submit(0.0), bo.submit(0.5)
    arena.work()
    return ada, bo


def bos_answer_as_truth(arena, round_, tmp_path):
    intake.write_solution(round_, path := tmp_path / "solution.csv")
    pl.read_csv(path).drop("clusterID").join(answer(arena.bundle, 0.5), on="uniqueID").write_csv(path)
    return intake.store_corrected(round_, path)


def test_the_board_switches_in_one_step_and_old_scores_stay_on_record(arena, round_, pair, tmp_path):
    ada, bo = pair
    before = ada.board()
    rescoring.start_rescore(None, round_, bundle_key=bos_answer_as_truth(arena, round_, tmp_path))
    assert arena.work(1) == ["rescore"]
    meanwhile = ada.submit(0.9)
    assert arena.work(2) == ["score", "rescore"]
    assert [entry["score"] for entry in ada.board()] == [entry["score"] for entry in before]
    assert ada.submission(ada.first)["public_score"] == pytest.approx(1)

    assert arena.work(1) == ["rescore"]
    after = ada.board()
    assert [entry["team"] for entry in after] == ["bo", "ada"]
    assert after[0]["score"] == pytest.approx(1)
    assert ada.submission(meanwhile)["public_score"] is not None
    [earlier] = results.earlier_results(submissions.get_submission(bo.user, bo.first))
    assert (earlier.public_score, earlier.private_score) == (before[1]["score"], None)
    arena.work()
    assert bo.api("GET", f"/submissions/{bo.first}/report").json["report"]["public"]


def test_a_score_computed_under_the_old_metric_never_reaches_the_new_board(arena, round_, monkeypatch):
    ada = arena.person("ada").join()
    sent, compute, round_id = ada.submit(0.3), scoring._compute, round_.id

    def compute_while_the_metric_changes(submission, version):
        result = compute(submission, version)
        if version.metric == "score":
            rescoring.start_rescore(None, db.session.get(type(round_), round_id), metric="homogeneity")
        return result

    monkeypatch.setattr(scoring, "_compute", compute_while_the_metric_changes)
    assert arena.work()[:2] == ["score", "score"]
    expected = score(answer(arena.bundle, 0.3), arena.bundle)["public"]["homogeneity"]
    assert ada.submission(sent)["public_score"] == ada.board()[0]["score"] == expected


def test_an_abandoned_rescore_changes_nothing_and_only_one_runs_at_a_time(arena, round_, pair):
    before = pair[0].board()
    rescoring.start_rescore(None, round_, metric="completeness")
    with pytest.raises(RuleError, match="still running"):
        rescoring.start_rescore(None, round_)
    arena.work(1)
    rescoring.abandon_rescore(None, round_)
    assert arena.work() == []
    assert pair[0].board() == before


def test_a_bundle_replaces_the_truth_only_if_its_test_set_is_the_same(arena, round_, tmp_path):
    with pytest.raises(InputError, match="another test set"):
        intake.store_corrected(round_, small_bundle(tmp_path, seed=2).root)
    (again := tmp_path / "again").mkdir()
    zipped = shutil.make_archive(again / "same", "zip", again, small_bundle(again).root.name)
    assert intake.store_corrected(round_, again / zipped) != round_.scoring.bundle_key


def test_a_wrong_truth_upload_is_explained_to_the_organizer(arena):
    host = arena.person("host", organizer=True)
    school = arena.competition(owner=host)
    file = (io.BytesIO(b"uniqueID,clusterID,E\n1,1,1\n"), "fixed.csv")
    host.post("/competitions/school/manage/rounds/truth", file=file, reason="")
    arena.work()
    assert "uniqueID" in console.overview(school).failed[0].error
    assert len(school.rounds[0].scorings) == 1


def test_a_custom_metric_ranks_without_intervals_and_hides_its_own_errors(arena, round_, pair):
    ada, _ = pair
    rescoring.install_metric(round_.competition, "clusters", CLUSTER_COUNT, "lower")
    rescoring.start_rescore(None, round_, metric="clusters")
    labelled = [answer(arena.bundle).with_columns(pl.col("clusterID") % count) for count in (1, 2)]
    arena.work()
    told, hidden = (ada.upload(table.write_csv().encode()).json["id"] for table in labelled)
    arena.work()
    first, second = ada.board()
    assert first["score"] <= second["score"]
    assert ada.submission(ada.first)["public_score"] == 4
    assert (first["interval"], first["tied_with_leader"]) == (None, None)
    assert ada.submission(told)["error"] == "One cluster is too few."
    assert "secret" not in ada.submission(hidden)["error"]
    assert "secret" in console.overview(round_.competition).failed[0].error


def test_a_metric_that_cannot_run_is_refused_at_once(round_):
    with pytest.raises(InputError, match="must define score"):
        rescoring.install_metric(round_.competition, "nothing", "x = 1", "higher")


def test_a_metric_that_crashes_keeps_the_old_board_and_shows_its_cause(arena, round_, pair):
    before = pair[0].board()
    rescoring.install_metric(round_.competition, "typo", "def score(a, b, c): return a.clutserID", "lower")
    rescoring.start_rescore(None, round_, metric="typo")
    arena.work()
    assert pair[0].board() == before
    assert "clutserID" in console.overview(round_.competition).failed[0].error
    rescoring.abandon_rescore(None, round_)
    assert console.overview(round_.competition).failed == []


def test_a_file_that_the_metric_turns_down_does_not_hold_up_the_rescore(arena, round_, pair):
    lump = pair[0].upload(answer(arena.bundle).with_columns(clusterID=0).write_csv().encode()).json["id"]
    arena.work()
    rescoring.install_metric(round_.competition, "clusters", CLUSTER_COUNT, "lower")
    rescoring.start_rescore(None, round_, metric="clusters")
    arena.work()
    assert (round_.scoring.metric, pair[0].submission(lump)["error"]) == ("clusters", "One cluster is too few.")


def test_a_rescore_can_finish_without_a_file_that_cannot_be_scored(arena, round_, pair, monkeypatch):
    ada, bo = pair
    monkeypatch.setattr(leases, "MOST_ATTEMPTS", 1)
    storage().delete(submissions.get_submission(bo.user, bo.first).file_key)
    rescoring.start_rescore(None, round_)
    arena.work()
    [stuck] = console.overview(round_.competition).failed
    assert round_.scoring.version == 1
    console.cancel(None, round_.competition, stuck.id)
    arena.work()
    assert (round_.scoring.version, [entry["team"] for entry in ada.board()]) == (2, ["ada"])
    assert "left it out" in bo.submission(bo.first)["error"]
