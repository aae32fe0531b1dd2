"""Put work on the queue."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import func, insert, select

from caloarena.app import clock, doorbell
from caloarena.app.database import db
from caloarena.app.models import Competition, Job, Scoring, Submission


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
        **_place(kind, turn),
    )
    db.session.add(job)
    doorbell.ring_after_commit()
    return job


def enqueue_scoring(competition: Competition, submission: Submission) -> None:
    """Queue a submission behind its team's other waiting files."""
    enqueue("score", competition, submission=submission, turn=_waiting_files(submission.team_id))


def enqueue_each(kind: str, scoring: Scoring, submission_ids: Sequence[int], *, turn: int = 0) -> None:
    """Like `enqueue` for each submission in order, but in one statement, since the caller holds the lock."""
    common = {"kind": kind, "competition_id": scoring.round.competition_id, "scoring_id": scoring.id}
    rows = [common | {"submission_id": each} | _place(kind, turn) for each in submission_ids]
    if rows:
        db.session.execute(insert(Job), rows)
        doorbell.ring_after_commit()


def refresh_boards(competition: Competition) -> None:
    """Have a worker rebuild the boards after the caller's commit."""
    enqueue("board", competition)


def has_unfinished(kind: str, submission: Submission) -> bool:
    query = select(Job.id).filter_by(kind=kind, submission_id=submission.id).where(Job.status.in_(UNFINISHED))
    return db.session.scalar(query.limit(1)) is not None


def _place(kind: str, turn: int) -> dict[str, Any]:
    return {"priority": KINDS[kind].priority, "due_at": clock.now() + turn * _TURN}


def _waiting_files(team_id: int) -> int:
    query = select(func.count(Job.id)).join(Submission).where(Job.status.in_(UNFINISHED), Job.kind == "score")
    return db.session.scalar(query.where(Submission.team_id == team_id)) or 0
