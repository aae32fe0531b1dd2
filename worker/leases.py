"""Claim a job under a lease, and write its outcome exactly once."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from caloarena.app import clock
from caloarena.app.database import db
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
    """The job was cancelled, or has passed to another worker."""


@dataclass(frozen=True)
class Claim:
    job_id: int
    lease: str
    kind: str
    submission_id: int | None = None

    @property
    def job(self) -> Job:
        return db.session.get_one(Job, self.job_id)

    def __str__(self) -> str:
        return f"job={self.job_id} kind={self.kind}" + (
            f" submission={self.submission_id}" if self.submission_id else ""
        )


def check_in(worker: str) -> None:
    """Record that a worker is alive, which also locks its row. The caller commits."""
    if not db.session.scalar(update(Worker).filter_by(name=worker).values(seen_at=clock.now()).returning(Worker.name)):
        try:
            db.session.execute(delete(Worker).where(Worker.seen_at < clock.now() - timedelta(hours=1)))
            db.session.add(Worker(name=worker, seen_at=clock.now()))
            db.session.flush()
        except IntegrityError:  # a sibling process was first
            db.session.rollback()
            check_in(worker)


def next_job(worker: str) -> Job | None:
    """Find the most urgent job in the lanes where this worker has room."""
    running = db.session.scalars(select(Job.kind).filter_by(status="running", worker=worker))
    full = {KINDS[kind].lane for kind in running} - {"prompt"}
    kinds = [name for name, kind in KINDS.items() if kind.lane not in full]
    query = select(Job).where(Job.status == "queued", Job.kind.in_(kinds)).order_by(Job.priority, Job.due_at, Job.id)
    return db.session.scalar(query.limit(1).with_for_update(skip_locked=True))


def claim_next(worker: str) -> Claim | None:
    check_in(worker)
    claim = None
    if job := next_job(worker):
        claim = Claim(job.id, secrets.token_hex(8), job.kind, job.submission_id)
        job.status, job.lease, job.worker, job.attempts = "running", claim.lease, worker, job.attempts + 1
        job.started_at, job.leased_until = clock.now(), _lease_end()
        db.session.flush()
        if job.kind == "score":
            db.session.execute(update(Submission).filter_by(id=job.submission_id).values(status="scoring"))
    db.session.commit()
    return claim


def renew(claim: Claim) -> bool:
    return record(claim, leased_until=_lease_end())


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
    values = {
        "status": status,
        "lease": None,
        "error": None,
        "finished_at": None if status == "queued" else clock.now(),
    }
    if not _update_held(claim, values):
        raise LeaseLostError
    yield job
    db.session.commit()


def fail(claim: Claim, cause: str, *, told_to_team: str | None = None) -> None:
    """End a job for good. With `told_to_team` the file is to blame, and otherwise the server."""
    db.session.rollback()
    with finishing(claim, "failed") as job:
        job.error = cause
        if job.kind == "score" and job.submission:
            mark_failed(job.submission, "invalid" if told_to_team else "fault", told_to_team or FAULT)
    log.warning("%s failed: %s", claim, cause)


def retry_later(claim: Claim, cause: str) -> None:
    """Let the lease run out soon, a little later each time, so that a passing fault can pass."""
    db.session.rollback()
    if (attempts := claim.job.attempts) >= MOST_ATTEMPTS:
        fail(claim, cause)
    else:
        pause = timedelta(seconds=min(2**attempts, settings().lease_seconds))
        record(claim, error=cause, lease=secrets.token_hex(8), leased_until=clock.now() + pause)


def recover_overdue() -> None:
    """Queue again each job whose worker has gone silent, or fail it after too many tries."""
    overdue = select(Job.id, Job.lease, Job.kind, Job.submission_id, Job.attempts).where(
        Job.status == "running", Job.leased_until < clock.now()
    )
    for job_id, lease, kind, submission_id, attempts in db.session.execute(overdue).all():
        claim = Claim(job_id, lease or "", kind, submission_id)
        try:
            if attempts >= MOST_ATTEMPTS:
                fail(claim, f"The worker died or hung on each of {attempts} tries.", told_to_team=LETHAL)
                continue
            with finishing(claim, "queued") as job:
                if job.kind == "score" and job.submission:
                    job.submission.status = "queued"
            log.warning("%s is overdue and was queued again", claim)
        except LeaseLostError:
            db.session.rollback()


def _update_held(claim: Claim, values: dict[str, Any]) -> bool:
    held = update(Job).filter_by(id=claim.job_id, lease=claim.lease).values(values).returning(Job.id)
    return db.session.scalar(held) is not None


def _lease_end() -> datetime:
    return clock.now() + timedelta(seconds=settings().lease_seconds)
