"""Deleting rounds and competitions."""

import io

import pytest
from sqlalchemy import select

from caloarena.app.database import Base, db
from caloarena.app.rules import (
    competitions,
    console,
    deletion,
    discussion,
    intake,
    inviting,
    markdown_pages,
    moderation,
    organizing,
    rescoring,
    submissions,
    viewers,
)
from caloarena.app.rules.errors import RuleError
from caloarena.app.storage import storage
from caloarena.worker import leases
from caloarena.worker.tasks import run_job

MANAGE = "/competitions/school/manage"


@pytest.fixture
def host(arena):
    return arena.person("host", organizer=True)


def stored():
    return {key for key, _ in storage().listing()}


def test_a_round_goes_with_its_benchmarks_jobs_and_files_and_can_be_made_again(arena, host):
    other = arena.competition("other")
    kept = arena.person("ada").join("other").submit(slug="other")
    arena.work()
    others_files, school = stored(), arena.competition(owner=host)
    markdown_pages.save_page(host.user, school, "overview", None, "Our own words.")
    host.join().submit()
    arena.work()
    host.submit(), host.post(f"{MANAGE}/results/compare")
    host.post(f"{MANAGE}/rounds/delete")
    assert (school.rounds, console.overview(school).counts, stored()) == ([], {}, others_files)
    assert [page.body for page in school.pages[:2]] == ["Our own words.", ""]
    assert host.board(slug="other")[0]["submission_id"] == kept

    organizing.advance(None, competitions.new_round(None, school, other.rounds[0].scoring.bundle_key), "opens_at")
    assert host.board() == []
    assert "Delete round" in host.get(f"{MANAGE}/rounds").text
    arena.person("bo").join().submit()
    assert "Delete round" not in host.get(f"{MANAGE}/rounds").text
    assert "Participants have submitted" in host.post(f"{MANAGE}/rounds/delete").text


def test_a_competition_goes_only_once_its_slug_is_typed_and_a_clone_keeps_its_data(arena, host):
    organizing.clone(host.user, arena.competition(owner=host), "next")
    assert "Nothing was deleted" in host.post(f"{MANAGE}/delete", confirmation="next").text
    assert host.post(f"{MANAGE}/delete", confirmation="school").location == "/"
    assert host.get("/competitions/school").status_code == 404
    assert host.get("/competitions/next/data/test.parquet").status_code == 200
    host.post("/competitions/next/manage/delete", confirmation="next")
    assert stored() == set()


def test_only_the_operator_deletes_participants_submissions_and_then_just_accounts_stay(arena, host):
    school, ada = arena.competition(owner=host), arena.person("ada")
    ada.join(invite=inviting.create_invite(host.user, school).code).submit()
    ada.post("/competitions/school/writeup", text="Strips.", code=(io.BytesIO(b"print(1)"), "a.py"))
    ada.post(f"/competitions/school/discussion/{discussion.announce(host.user, school, 'Hi', 'All').id}", body="Hi")
    moderation.grant_submissions(host.user, team := viewers.team_of(ada.user, school), 1)
    rescoring.install_metric(school, "mine", "def score(solution, submission, name): return 0", "lower")
    arena.work()
    (truth := storage().incoming / "truth").write_text("waits for a worker")
    intake.request_correction(host.user, school.rounds[0], submissions.Upload(truth, "truth.csv"), "")
    team.is_benchmark = True  # which makes the file no less hers
    db.session.commit()

    assert "Delete for good" not in host.get(MANAGE).text
    for actor, with_submissions in ((host.user, True), (None, False)):
        with pytest.raises(RuleError, match="Nothing was deleted"):
            deletion.delete_competition(actor, school, "school", with_submissions=with_submissions)
        db.session.rollback()
    deletion.delete_competition(None, school, "school", with_submissions=True)
    filled = {table.name for table in Base.metadata.sorted_tables if db.session.execute(select(table)).first()}
    assert (filled, stored()) == ({"users", "api_tokens", "allowances", "workers"}, set())


def test_a_job_that_was_running_leaves_nothing_in_the_next_competition(arena, host):
    school = arena.competition(owner=host)
    host.join().submit()
    claim = leases.claim_next("test")
    deletion.delete_competition(host.user, school, "school")
    db.session.expunge_all()
    arena.competition()  # SQLite gives its rows the same numbers
    ada = arena.person("ada").join()
    sent = ada.submit()
    with arena.app.app_context():
        run_job(claim)
    assert (ada.submission(sent)["status"], ada.board()) == ("queued", [])


def test_an_upload_to_a_competition_deleted_meanwhile_is_told_so(arena, monkeypatch):
    arena.competition()
    ada, submit = arena.person("ada").join(), submissions.submit

    def delete_first(*arguments, **options):
        with arena.app.app_context():
            deletion.delete_competition(None, competitions.find_competition("school"), "school")
        return submit(*arguments, **options)

    monkeypatch.setattr(submissions, "submit", delete_first)
    assert (ada.upload(b"a,b").json["message"], stored()) == ("This was deleted just now.", set())
