from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import select

from caloarena.app.database import db
from caloarena.app.models import Job
from caloarena.app.rules import console, moderation, quota, rescoring, teams, viewers
from caloarena.worker import leases
from tests.support.bundles import answer_csv
from tests.support.server import Server
from tests.support.time_travel import travel


@pytest.fixture
def school(arena, noon):
    return arena.competition(daily_limit=3)


def refused(person):
    return person.upload(b"anything").status_code == 429


def team_up(school, host, guest):
    teams.merge(guest.user, school, viewers.team_of(host.user, school).join_code)


def test_24_simultaneous_uploads_at_a_limit_of_3(tmp_path, database_url, toy_bundle):
    with Server(tmp_path / "home", "serve", "--no-worker", database_url=database_url, web_processes=2) as server:
        token = server.add_user("ada")["token"]
        server.add_competition(toy_bundle, "school", "--open", "--daily-limit", "3")
        server.api("POST", "/competitions/school/join", token)
        content, together = answer_csv(toy_bundle) + b"\n" * 2_000_000, Barrier(24)

        def upload(_):
            together.wait()
            return server.submit("school", token, content).status_code

        with ThreadPoolExecutor(24) as pool:
            assert Counter(pool.map(upload, range(24))) == {202: 3, 429: 21}
    assert len(list(server.home.glob("files/submissions/*"))) == 3


def test_the_limit_says_when_it_resets_and_does_so_at_midnight_utc(arena, school, monkeypatch):
    ada = arena.person("ada").join()
    for _ in range(3):
        ada.submit()
    reply = ada.upload(b"x")
    assert reply.status_code == 429
    assert "00:00 UTC" in reply.json["message"]
    assert int(reply.headers["Retry-After"]) == pytest.approx(12 * 3600, abs=120)
    assert ada.quota()["resets_at"].endswith("T00:00:00Z")
    travel(monkeypatch, hours=11, minutes=55)
    assert refused(ada)
    travel(monkeypatch, minutes=6)
    assert ada.quota()["left"] == 3


def test_merging_adds_up_what_was_used(arena, school):
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    ada.submit(), bo.submit()
    team_up(school, ada, bo)
    assert bo.quota()["left"] == 1
    bo.submit()
    assert refused(ada)


def test_leaving_gains_nothing_alone_or_in_another_team(arena, school, monkeypatch):
    ada, bo, cy = (arena.person(name).join() for name in ("ada", "bo", "cy"))
    team_up(school, ada, bo)
    ada.submit()
    teams.leave(bo.user, school)
    assert (ada.quota()["left"], bo.quota()["left"]) == (2, 0)
    team_up(school, cy, bo)
    assert refused(bo)
    teams.leave(bo.user, school)
    assert refused(bo)
    bo.join()
    assert refused(bo)
    travel(monkeypatch, days=1)
    assert bo.quota()["left"] == 3


def test_leaving_and_coming_back_costs_the_team_nothing(arena, school):
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    team_up(school, ada, bo)
    ada.submit()
    teams.leave(bo.user, school)
    team_up(school, ada, bo)
    assert ada.quota()["left"] == 2


def test_invalid_files_have_a_cap_of_their_own(arena, school, monkeypatch):
    monkeypatch.setattr(quota, "INVALID_PER_DAY", 5)
    ada = arena.person("ada").join()
    for _ in range(5):
        assert ada.upload(b"not a table").status_code == 202
        arena.work()
    assert ada.quota()["left"] == 3
    assert "5 invalid files" in ada.upload(b"x").json["message"]


def test_a_server_fault_is_free_also_once_it_is_retried(arena, school, monkeypatch):
    monkeypatch.setattr(leases, "MOST_ATTEMPTS", 1)
    ada = arena.person("ada").join()
    sent = ada.submit()
    [stored] = arena.settings.home.glob("files/submissions/*")
    moved = stored.rename(stored.with_name("elsewhere"))
    arena.work()
    assert "cost you nothing" in ada.submission(sent)["error"]
    [job] = console.overview(school).failed
    assert "FileNotFoundError" in job.error
    moved.rename(stored)
    console.retry(None, school, job.id)
    arena.work()
    assert (ada.submission(sent)["status"], ada.quota()["left"]) == ("scored", 3)


def test_cancelling_refunds_and_rescoring_charges_nothing(arena, school):
    ada = arena.person("ada").join()
    cancelled, _ = ada.submit(), ada.submit()
    console.cancel(None, school, db.session.scalar(select(Job.id).filter_by(submission_id=cancelled)))
    arena.work()
    assert ada.submission(cancelled)["status"] == "failed"
    rescoring.start_rescore(None, school.rounds[0])
    assert arena.work().count("rescore") == 1
    assert ada.quota()["left"] == 2


def test_extra_submissions_are_for_one_team_and_one_day(arena, school, monkeypatch):
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    moderation.grant_submissions(None, viewers.team_of(ada.user, school), 2)
    assert (ada.quota()["left"], bo.quota()["left"]) == (5, 3)
    travel(monkeypatch, days=1)
    assert ada.quota()["left"] == 3
