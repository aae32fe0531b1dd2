"""Who runs which job, and that its outcome is written once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete, func, select

from caloarena.app.database import db
from caloarena.app.models import Job, Score, Worker
from caloarena.app.rules import console, rescoring
from caloarena.app.storage import storage
from caloarena.worker import leases
from caloarena.worker.tasks import run_job
from tests.support.time_travel import travel

pytestmark = pytest.mark.usefixtures("noon")


@pytest.fixture
def school(arena):
    return arena.competition()


@pytest.fixture
def ada(arena, school):
    return arena.person("ada").join()


def let_leases_run_out(monkeypatch):
    travel(monkeypatch, minutes=1)
    leases.recover_overdue()


def test_a_worker_that_was_thought_dead_cannot_write_a_second_score(ada, monkeypatch):
    sent = ada.submit()
    silent = leases.claim_next("silent")
    leases.recover_overdue()
    assert ada.submission(sent)["status"] == "scoring"
    assert leases.claim_next("other") is None

    let_leases_run_out(monkeypatch)
    assert ada.submission(sent)["status"] == "queued"
    other = leases.claim_next("other")
    assert not leases.renew(silent)
    run_job(silent)
    assert ada.submission(sent)["status"] == "scoring"
    run_job(other)
    run_job(other)
    assert ada.submission(sent)["public_score"] == pytest.approx(1)
    assert db.session.scalar(select(func.count()).select_from(Score)) == ada.quota()["used"] == 1


def test_workers_that_claim_at_once_never_share_a_job(arena, ada):
    sent = [person.submit() for person in (ada, arena.person("bob").join()) for _ in range(6)]

    def claim(worker):
        with arena.app.app_context():
            while (claimed := leases.claim_next(f"worker{worker}")) is None:
                pass  # PostgreSQL skips the rows that another claim has locked
            return claimed.submission_id

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(claim, range(len(sent)))) == sent


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_renewing_does_not_wait_for_a_job_that_is_finishing(arena, ada):
    ada.submit()
    claim = leases.claim_next("worker")
    with leases.finishing(claim), arena.app.app_context():
        assert leases.renew(claim)
    assert not leases.renew(claim)


def test_a_job_whose_worker_keeps_dying_fails_free_of_charge(ada, monkeypatch):
    sent = ada.submit()
    for _ in range(leases.MOST_ATTEMPTS):
        assert leases.claim_next("doomed").submission_id == sent
        let_leases_run_out(monkeypatch)
    assert (ada.submission(sent)["status"], ada.submission(sent)["error"]) == ("failed", leases.LETHAL)
    assert ada.quota()["used"] == 0


def test_clean_stops_cost_no_tries_and_no_wait(arena, ada):
    sent = ada.submit()
    for _ in range(leases.MOST_ATTEMPTS + 1):
        claim = leases.claim_next("stopping")
        leases.sign_off("stopping")
    assert claim.job.attempts == 0
    assert db.session.get(Worker, "stopping") is None
    arena.work()
    assert ada.submission(sent)["status"] == "scored"


def test_a_disk_that_takes_no_file_delays_a_score_for_as_long_as_it_lasts(arena, ada, monkeypatch):
    sent, incoming = ada.submit(), storage().incoming
    incoming.rmdir()
    for _ in range(leases.MOST_ATTEMPTS + 1):
        assert arena.work() == ["score"]
        let_leases_run_out(monkeypatch)
    incoming.mkdir()
    arena.work()
    assert ada.submission(sent)["status"] == "scored"


def test_a_lost_file_is_the_servers_fault_and_can_be_retried(arena, school, ada, monkeypatch):
    sent = ada.submit()
    (file,) = storage().root.glob("submissions/*")
    hidden = file.rename(file.with_suffix(".hidden"))
    while arena.work():
        let_leases_run_out(monkeypatch)
    assert (ada.submission(sent)["error"], ada.quota()["used"]) == (leases.FAULT, 0)

    hidden.rename(file)
    console.retry(None, school, console.overview(school).failed[0].id)
    arena.work()
    assert ada.submission(sent)["status"] == "scored"


def test_a_job_that_is_deleted_while_it_runs_is_simply_lost(arena, ada):
    ada.submit()
    claim = leases.claim_next("worker")
    db.session.execute(delete(Job))
    db.session.commit()
    run_job(claim)
    assert not leases.renew(claim)
    with pytest.raises(leases.LeaseLostError):
        leases.recover(claim)


def serve_one():
    claim = leases.claim_next("worker")
    with leases.finishing(claim):
        return claim.submission_id


def test_a_flood_waits_behind_other_teams_however_old_it_is(arena, ada, monkeypatch):
    bob, eve = (arena.person(name).join() for name in ("bob", "eve"))
    flood = [ada.submit() for _ in range(8)]
    prompt = bob.submit()
    assert [serve_one(), serve_one()] == [flood[0], prompt]

    travel(monkeypatch, hours=1)  # as if each file were slow to score
    later = [bob.submit(), eve.submit()]
    assert [serve_one() for _ in range(5)] == [flood[1], *later, *flood[2:4]]


def test_one_team_never_holds_all_of_a_workers_processes(arena, ada):
    flood = [ada.submit() for _ in range(4)]
    assert [leases.claim_next("worker").submission_id for _ in range(2)] == flood[:2]
    assert leases.claim_next("worker") is None
    other = arena.person("bob").join().submit()
    assert leases.claim_next("worker").submission_id == other
    assert leases.claim_next("another worker").submission_id == flood[2]


def test_each_score_is_on_the_board_at_once_although_others_wait(arena, ada):
    for index in range(3):
        arena.person(f"team{index}").join().submit()
    assert [(arena.work(most=1), len(ada.board())) for _ in range(3)] == [(["score"], count) for count in (1, 2, 3)]


def test_a_rescore_takes_one_process_and_yields_to_new_files(arena, school, ada):
    for _ in range(3):
        ada.submit()
    arena.work()
    rescoring.start_rescore(None, school.rounds[0], metric="homogeneity")
    running = leases.claim_next("worker")
    assert running.kind == "rescore"
    assert leases.claim_next("worker") is None
    run_job(running)
    sent = ada.submit()
    assert leases.claim_next("worker").submission_id == sent


def test_a_new_files_report_does_not_wait_for_those_after_a_rescore(arena, school, ada):
    older = [ada.submit() for _ in range(2)]
    arena.work()
    rescoring.start_rescore(None, school.rounds[0])
    assert arena.work(most=2) == ["rescore"] * 2
    newest = ada.submit()
    arena.work(most=1)
    assert [leases.claim_next(f"worker {each}").submission_id for each in range(3)] == [newest, *reversed(older)]
