"""The scoring console: what the workers are doing, and retrying or cancelling it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, or_, select
from sqlalchemy.orm import joinedload, undefer

from caloarena.app import clock, doorbell
from caloarena.app.database import db
from caloarena.app.models import Competition, Job, Score, Submission, Worker
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.errors import ConflictError, NotFoundError
from caloarena.app.rules.jobs import UNFINISHED, refresh_boards
from caloarena.app.rules.submissions import mark_failed

SILENCE = timedelta(seconds=20)  # after which a worker counts as gone
CANCELLED = "An organizer cancelled this submission. It cost you nothing."
LEFT_OUT = "This file could not be scored again, so the organizers left it out of the rescore."


@dataclass(frozen=True)
class Overview:
    counts: dict[str, int]
    workers: Sequence[Worker]
    unfinished: Sequence[Job]
    failed: Sequence[Job]
    done: Sequence[Job]


def live_workers() -> Sequence[Worker]:
    return db.session.scalars(select(Worker).where(Worker.seen_at > clock.now() - SILENCE).order_by(Worker.name)).all()


def overview(competition: Competition, *, most: int = 50) -> Overview:
    own = Job.competition_id == competition.id
    counts = db.session.execute(select(Job.status, func.count()).where(own).group_by(Job.status))
    listed = select(Job).where(own).options(joinedload(Job.submission).joinedload(Submission.team), undefer(Job.result))
    queue = listed.where(Job.status.in_(UNFINISHED)).order_by(Job.status.desc(), Job.priority, Job.due_at)
    ended = listed.order_by(Job.finished_at.desc()).limit(most)
    # An abandoned rescore has a cancelled job for every submission, which would bury the real failures.
    stopped = or_(Job.status == "failed", (Job.status == "cancelled") & (Job.kind != "rescore"))
    return Overview(
        dict(counts.all()),
        live_workers(),
        db.session.scalars(queue.limit(most)).all(),
        db.session.scalars(ended.where(stopped)).all(),
        db.session.scalars(ended.where(Job.status == "done", Job.kind.not_in(("board", "report")))).all(),
    )


def recent_jobs(competition: Competition, *kinds: str, most: int = 5) -> Sequence[Job]:
    query = select(Job).where(Job.competition_id == competition.id, Job.kind.in_(kinds)).options(undefer(Job.result))
    return db.session.scalars(query.order_by(Job.id.desc()).limit(most)).all()


def retry(actor: Actor, competition: Competition, job_id: int) -> None:
    """Queue a failed or cancelled job again. A submission keeps its time, and stays free of charge."""
    job = _locked_job(actor, competition, job_id, "Retried")
    if job.status not in ("failed", "cancelled") or (job.kind == "rescore" and job.status == "cancelled"):
        raise ConflictError("Only a failed or cancelled job can be retried, and none of an abandoned rescore.")
    job.status, job.attempts, job.error, job.finished_at = "queued", 0, None, None
    if job.kind == "score" and job.submission:
        job.submission.status, job.submission.failure, job.submission.error = "queued", None, None
    doorbell.ring_after_commit()
    db.session.commit()


def cancel(actor: Actor, competition: Competition, job_id: int) -> None:
    """Stop a waiting or running job. Its worker loses the lease, so no result can follow.

    Cancelling a rescore's failed job leaves that submission without a score, so that the boards can switch.
    """
    job = _locked_job(actor, competition, job_id, "Cancelled")
    if job.kind == "rescore" and job.status == "failed":
        db.session.add(Score(scoring_id=job.scoring_id, submission_id=job.submission_id, error=LEFT_OUT))
        refresh_boards(competition)
    elif job.status not in UNFINISHED:
        raise ConflictError(f"Job {job_id} has already ended.")
    elif job.kind in ("rescore", "board"):
        raise ConflictError("The boards depend on this job. A rescore can be abandoned as a whole.")
    job.status, job.lease, job.finished_at = "cancelled", None, clock.now()
    db.session.flush()
    if job.kind == "score" and job.submission:
        mark_failed(job.submission, "cancelled", CANCELLED)
    db.session.commit()


def _locked_job(actor: Actor, competition: Competition, job_id: int, verb: str) -> Job:
    organize(actor, competition, f"{verb} job {job_id}.")
    job = db.session.scalar(select(Job).filter_by(id=job_id, competition_id=competition.id).with_for_update())
    if job is None:
        raise NotFoundError(f"This competition has no job {job_id}.")
    return job
