"""Claim a job under a lease, and write its outcome exactly once."""

import logging
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, or_, select, update

from caloarena.app import clock
from caloarena.app.database import db, upsert
from caloarena.app.models import Job, Submission, Worker
from caloarena.app.rules.changes import lock
from caloarena.app.rules.jobs import KINDS
from caloarena.app.rules.submissions import mark_failed
from caloarena.app.settings import settings

MOST_ATTEMPTS = 5
FAULT = "The server could not score this file. It cost you nothing, and the organizers can run it again."
LETHAL = f"Scoring this file stopped a worker {MOST_ATTEMPTS} times. It may need more memory than the server has."

log = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The job was cancelled or deleted, or has passed to another worker."""


@dataclass(frozen=True)
class Claim:
    job_id: int
    lease: str
    kind: str
    submission_id: int | None = None

    @property
    def job(self) -> Job:
        if (job := db.session.get(Job, self.job_id)) is None:
            raise LeaseLostError
        return job

    def __str__(self) -> str:
        return f"job={self.job_id} kind={self.kind}" + (
            f" submission={self.submission_id}" if self.submission_id else ""
        )


def check_in(worker: str) -> None:
    """Record that a worker is alive, which also locks its row. The caller commits."""
    seen = {"seen_at": clock.now()}
    db.session.execute(
        upsert(Worker).values(name=worker, **seen).on_conflict_do_update(index_elements=[Worker.name], set_=seen)
    )


def sign_off(worker: str) -> None:
    """Hand back the jobs of a worker whose processes have all ended."""
    for claim in _running(Job.worker == worker):
        with unless_lost():
            release(claim)
    db.session.execute(delete(Worker).filter_by(name=worker))
    db.session.commit()


def claim_next(worker: str) -> Claim | None:
    if db.session.scalar(select(Job.id).filter_by(status="queued").limit(1)) is None:
        return None  # so an idle worker writes nothing
    check_in(worker)
    claim = None
    if job := _next_job(worker):
        claim = Claim(job.id, secrets.token_hex(8), job.kind, job.submission_id)
        job.status, job.lease, job.worker, job.attempts = "running", claim.lease, worker, job.attempts + 1
        job.started_at, job.leased_until = clock.now(), _lease_end()
        db.session.flush()
        if job.kind == "score" and job.submission:
            job.submission.status = "scoring"
            _send_to_back(job.submission.team_id)
    db.session.commit()
    return claim


def _next_job(worker: str) -> Job | None:
    """Find the most urgent job for which this worker has room. One team never gets all its processes."""
    own = (
        select(Job.kind, Submission.team_id).outerjoin(Submission).where(Job.status == "running", Job.worker == worker)
    )
    running = db.session.execute(own).all()
    full = {KINDS[kind].lane for kind, _ in running} - {"prompt"}
    scoring = Counter(team for kind, team in running if kind == "score")
    served = [team for team, count in scoring.items() if count >= settings().worker_processes - 1]
    query = (
        select(Job)
        .outerjoin(Submission)
        .where(Job.status == "queued", Job.kind.in_([name for name, kind in KINDS.items() if kind.lane not in full]))
        .where(or_(Job.kind != "score", Submission.team_id.not_in(served)))
        .order_by(Job.priority, Job.due_at, Job.id)
    )
    return db.session.scalar(query.limit(1).with_for_update(skip_locked=True, of=Job))


def _send_to_back(team_id: int) -> None:
    """Put a team that has had its turn behind everybody who is waiting now."""
    now = clock.now()
    ahead = select(Job.id).join(Submission).where(Job.status == "queued", Job.kind == "score", Job.due_at < now)
    ids = db.session.scalars(ahead.where(Submission.team_id == team_id).with_for_update(skip_locked=True, of=Job)).all()
    if ids:
        db.session.execute(update(Job).where(Job.id.in_(ids)).values(due_at=now))


def renew(claim: Claim) -> bool:
    """Extend a lease, and tell whether it still holds. A job that is writing its outcome is not waited for."""
    held = select(Job.id).filter_by(id=claim.job_id, lease=claim.lease)
    if db.session.scalar(held.with_for_update(skip_locked=True)):
        return record(claim, leased_until=_lease_end())
    return db.session.scalar(held) is not None


def is_done(claim: Claim) -> bool:
    return db.session.scalar(select(Job.status).filter_by(id=claim.job_id)) == "done"


def record(claim: Claim, **values: Any) -> bool:
    """Update a running job, and tell whether the claim still holds."""
    held = _update_held(claim, values)
    db.session.commit()
    return held


@contextmanager
def finishing(claim: Claim, status: str = "done") -> Iterator[Job]:
    """End a job in one transaction with its results, under the competition's lock."""
    job = claim.job
    lock(job.competition)
    values: dict[str, Any] = {"status": status, "lease": None, "error": None}
    if status != "queued" and job.started_at:
        values |= {"finished_at": clock.now(), "seconds": (clock.now() - job.started_at).total_seconds()}
    if not _update_held(claim, values):
        raise LeaseLostError
    yield job
    db.session.commit()


@contextmanager
def unless_lost() -> Iterator[None]:
    """Skip the rest of the block where somebody else has settled the job meanwhile."""
    try:
        yield
    except LeaseLostError:
        db.session.rollback()


def fail(claim: Claim, cause: str, *, failure: str = "fault", told_to_team: str = FAULT) -> None:
    """End a job for good. `cause` is for the organizers."""
    db.session.rollback()
    with finishing(claim, "failed") as job:
        job.error = cause
        if job.kind == "score" and job.submission:
            mark_failed(job.submission, failure, told_to_team)
    log.warning("%s failed: %s", claim, cause)


def retry_later(claim: Claim, cause: str, *, counts: bool = True) -> None:
    """Let the lease run out soon, so that a passing fault can pass. An outage elsewhere does not count as a try."""
    db.session.rollback()
    attempts = claim.job.attempts - (not counts)
    if attempts >= MOST_ATTEMPTS:
        fail(claim, cause)
    else:
        until = clock.now() + timedelta(seconds=min(2**attempts if counts else 5, settings().lease_seconds))
        record(claim, error=cause, attempts=attempts, worker=None, lease=secrets.token_hex(8), leased_until=until)


def release(claim: Claim) -> None:
    """Queue a job again that was interrupted through no fault of its own."""
    with _requeuing(claim) as job:
        job.attempts -= 1
    log.info("%s was handed back", claim)


def recover(claim: Claim) -> None:
    """Queue a job again whose process died or went silent, or fail it after too many tries."""
    if (attempts := claim.job.attempts) >= MOST_ATTEMPTS:
        fail(claim, f"The worker died or hung on each of {attempts} tries.", failure="too_costly", told_to_team=LETHAL)
        return
    with _requeuing(claim) as job:
        if attempts > 1:  # the file may be the cause, so others go first
            job.due_at = clock.now() + timedelta(minutes=attempts)
    log.warning("%s was queued again after try %d", claim, attempts)


def recover_overdue() -> None:
    for claim in _running(Job.leased_until < clock.now()):
        with unless_lost():
            recover(claim)


@contextmanager
def _requeuing(claim: Claim) -> Iterator[Job]:
    with finishing(claim, "queued") as job:
        if job.kind == "score" and job.submission:
            job.submission.status = "queued"
        yield job


def _running(condition: ColumnElement[bool]) -> list[Claim]:
    query = select(Job.id, Job.lease, Job.kind, Job.submission_id).where(Job.status == "running", condition)
    return [Claim(job, lease or "", kind, submission) for job, lease, kind, submission in db.session.execute(query)]


def _update_held(claim: Claim, values: dict[str, Any]) -> bool:
    held = update(Job).filter_by(id=claim.job_id, lease=claim.lease).values(values).returning(Job.id)
    return db.session.scalar(held) is not None


def _lease_end() -> datetime:
    return clock.now() + timedelta(seconds=settings().lease_seconds)
