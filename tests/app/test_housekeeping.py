"""What is thrown away, and what never is."""

import os
from datetime import timedelta

import pytest
from sqlalchemy import select

from caloarena.app import clock, housekeeping
from caloarena.app.database import db
from caloarena.app.models import Job, Submission
from caloarena.app.rules import intake, moderation, organizing, rescoring, submissions, viewers, writeups
from caloarena.app.settings import settings
from caloarena.app.storage import storage
from caloarena.worker import leases
from tests.support.time_travel import travel

pytestmark = pytest.mark.usefixtures("noon")


def kept():
    housekeeping.tidy()
    rows = db.session.execute(select(Submission.id, Submission.file_key).where(Submission.file_key.is_not(None))).all()
    assert {key for key, _ in storage().listing() if key.startswith("submissions")} == {key for _, key in rows}
    return {submission for submission, _ in rows}


def test_retention_drops_only_what_can_never_count(arena, monkeypatch):
    school = arena.competition()
    round_, ada, eve = school.rounds[0], arena.person("ada").join(), arena.person("eve").join()
    costly = ada.submit()
    leases.fail(leases.claim_next("test"), "Too slow.", failure="too_costly")
    best, worse, banned = ada.submit(0.1), ada.submit(0.6), eve.submit()
    invalid = ada.upload(b"nonsense" * 100).json["id"]
    small = ada.upload(b"nonsense").json["id"]
    moderation.disqualify(None, viewers.team_of(eve.user, school), "Suspected.")
    organizing.advance(None, round_, "closes_at")
    late = ada.submit()
    arena.work()
    everything = {costly, best, worse, banned, invalid, small, late}

    travel(monkeypatch, days=6)
    assert kept() == everything  # by default, for ever
    monkeypatch.setattr(settings(), "retention_days", 7)
    monkeypatch.setattr(settings(), "retention_bytes", 100)
    assert kept() == everything
    travel(monkeypatch, days=2)
    assert kept() == everything - {invalid}  # a later deadline could still make the late one count
    organizing.advance(None, round_, "reveals_at")
    assert kept() == everything - {invalid, late}

    assert ada.api("GET", f"/submissions/{late}/file").json["message"] == "This file is no longer kept."
    assert ada.submission(late)["public_score"] == pytest.approx(1)
    moderation.reinstate(None, viewers.team_of(eve.user, school))
    rescoring.start_rescore(None, round_, metric="homogeneity")
    arena.work()
    assert [entry["submission_id"] for entry in ada.board("private")] == [banned, best]
    assert round_.scoring.metric == "homogeneity"


def test_routine_jobs_go_after_a_day_and_the_others_stay(arena, monkeypatch):
    arena.competition()
    ada = arena.person("ada").join()
    ada.submit()
    ada.upload(b"nonsense")
    arena.work()
    for days, kinds in ((0, ["report", "score", "score"]), (2, ["score", "score"])):
        travel(monkeypatch, days=days)
        housekeeping.tidy()
        assert sorted(db.session.scalars(select(Job.kind))) == kinds


def test_only_old_files_that_nothing_refers_to_are_orphans(arena, monkeypatch):
    def upload():
        (path := storage().incoming / "file").write_text("content")
        return submissions.Upload(path, "file.csv")

    school, ada = arena.competition(), arena.person("ada")
    ada.join().submit()
    arena.work()
    writeups.save_writeup(ada.user, school, "", upload())
    intake.request_correction(None, school.rounds[0], upload(), "")
    orphan = storage().put(upload().path, "submissions")
    assert housekeeping.orphans() == []
    travel(monkeypatch, days=3)
    housekeeping.tidy()
    assert housekeeping.orphans() == [orphan]
    assert {key.partition("/")[0] for key, _ in storage().listing()} >= {"bundles", "statistics", "code", "sources"}


def test_scratch_folders_of_dead_processes_go_after_a_day(arena):
    old, new = storage().incoming / "old", storage().incoming / "new"
    for folder in (old, new):
        (folder / "inner").mkdir(parents=True)
    os.utime(old, (0, (clock.now() - timedelta(days=2)).timestamp()))
    housekeeping.tidy()
    assert list(storage().incoming.iterdir()) == [new]
