"""Put work on the queue."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import func, select

from caloarena.app import clock, doorbell
from caloarena.app.database import db
from caloarena.app.models import Competition, Job, Scoring, Submission, Team


@dataclass(frozen=True)
class Kind:
    """Lower priorities run first. To keep room for scoring, a worker runs one job per lane, "prompt" aside."""

    priority: int
    lane: Literal["prompt", "background", "long"]


KINDS = {
    "board": Kind(0, "prompt"),
    "score": Kind(1, "prompt"),
    "rescore": Kind(2, "background"),
    "report": Kind(3, "background"),
    "prepare": Kind(2, "long"),
    "correct": Kind(2, "long"),
    "analysis": Kind(3, "long"),
    "baseline": Kind(4, "long"),
}

UNFINISHED = ("queued", "running")

# A team's second waiting file stands this much further back in the queue, its third twice as much, and so on.
_TURN = timedelta(minutes=1)

# With more teams than this, rebuilding the boards takes longer than scoring a small file, and holds the lock.
MANY_TEAMS = 200
SCORES_PER_REBUILD = 10


def enqueue(
    kind: str,
    competition: Competition,
    *,
    submission: Submission | None = None,
    scoring: Scoring | None = None,
    arguments: dict[str, Any] | None = None,
    turn: int = 0,
) -> Job:
    """Add a job to the caller's transaction. Workers are woken once the caller commits."""
    job = Job(
        kind=kind,
        competition_id=competition.id,
        submission_id=submission.id if submission else None,
        scoring_id=scoring.id if scoring else None,
        arguments=arguments or {},
        priority=KINDS[kind].priority,
        due_at=clock.now() + turn * _TURN,
    )
    db.session.add(job)
    doorbell.ring_after_commit()
    return job


def enqueue_scoring(competition: Competition, submission: Submission) -> None:
    """Queue a submission behind its team's other waiting files."""
    enqueue("score", competition, submission=submission, turn=_waiting_files(submission.team_id))


def refresh_boards(competition: Competition) -> None:
    """Have a worker rebuild the boards after the caller's commit."""
    enqueue("board", competition)


def has_unfinished(kind: str, submission: Submission) -> bool:
    query = select(Job.id).filter_by(kind=kind, submission_id=submission.id).where(Job.status.in_(UNFINISHED))
    return db.session.scalar(query.limit(1)) is not None


def postpone_boards(competition: Competition) -> bool:
    """Where a large competition has a queue, let one job rebuild the boards after the next few scores, and say so.

    The caller holds the lock, so a job that still waits will see what the caller commits.
    """
    waiting = select(Job.due_at).filter_by(competition_id=competition.id, status="queued").order_by(Job.due_at)
    next_scores = db.session.scalars(waiting.filter_by(kind="score").limit(SCORES_PER_REBUILD)).all()
    teams = select(func.count()).where(Team.competition_id == competition.id)
    if not next_scores or db.session.scalars(teams).one() <= MANY_TEAMS:
        return False
    if db.session.scalar(waiting.filter_by(kind="board").limit(1)) is None:
        job = enqueue("board", competition)
        job.priority, job.due_at = KINDS["score"].priority, min(next_scores[-1], clock.now())
    return True


def _waiting_files(team_id: int) -> int:
    query = select(func.count(Job.id)).join(Submission).where(Job.status.in_(UNFINISHED), Job.kind == "score")
    return db.session.scalar(query.where(Submission.team_id == team_id)) or 0
