"""Scores as people may see them. Nothing private leaves this module before the reveal, for organizers either."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import and_, select
from sqlalchemy.orm import joinedload

from caloarena.app.database import db
from caloarena.app.models import Round, Score, Scoring, Submission, Team
from caloarena.app.rules.errors import ForbiddenError, NotFoundError


@dataclass(frozen=True)
class Result:
    submission: Submission
    scoring: Scoring
    public_score: float | None
    private_score: float | None
    error: str | None


def visible_splits(round_: Round) -> tuple[str, ...]:
    return ("public", "private") if round_.is_revealed else ("public",)


def require_split(round_: Round, split: str) -> None:
    if split not in ("public", "private"):
        raise NotFoundError("The split is either public or private.")
    if split not in visible_splits(round_):
        raise ForbiddenError("The private leaderboard has not been revealed yet.")


def results_of(round_: Round, team: Team | None = None, *, only: Submission | None = None) -> list[Result]:
    """List a round's submissions, newest first, under the active scoring."""
    # One statement, so that a status and its score come from the same moment.
    query = (
        select(Submission, Scoring, Score)
        .join(Scoring, and_(Scoring.round_id == Submission.round_id, Scoring.state == "active"))
        .outerjoin(Score, and_(Score.submission_id == Submission.id, Score.scoring_id == Scoring.id))
        .where(Submission.round_id == round_.id)
        .options(joinedload(Submission.user), joinedload(Submission.team))
        .order_by(Submission.id.desc())
        .execution_options(populate_existing=True)
    )
    if team is not None:
        query = query.where(Submission.team_id == team.id)
    if only is not None:
        query = query.where(Submission.id == only.id)
    revealed = round_.is_revealed
    return [_result(*row, revealed=revealed) for row in db.session.execute(query)]


def result_of(submission: Submission) -> Result:
    return results_of(submission.round, only=submission)[0]


def earlier_results(submission: Submission) -> list[Result]:
    """List a submission's scores under the truths and metrics that have since been replaced."""
    query = select(Scoring, Score).join(Score).where(Score.submission_id == submission.id, Scoring.state == "retired")
    rows = db.session.execute(query.order_by(Scoring.version))
    return [_result(submission, *row, revealed=submission.round.is_revealed) for row in rows]


def summary_of(result: Result) -> dict[str, dict[str, Any]]:
    """Return every metric and breakdown, by split."""
    return _visible(result, "summary") or {}


def report_of(result: Result) -> dict[str, list[dict[str, Any]]] | None:
    """Return the report's figures by split, or None while there is no report."""
    return _visible(result, "report")


def _visible(result: Result, column: str) -> dict[str, Any] | None:
    by_split = db.session.scalar(
        select(getattr(Score, column)).where(
            Score.scoring_id == result.scoring.id, Score.submission_id == result.submission.id
        )
    )
    if by_split is None:
        return None
    return {split: by_split[split] for split in visible_splits(result.submission.round) if split in by_split}


def _result(submission: Submission, scoring: Scoring, score: Score | None, *, revealed: bool) -> Result:
    if score is None:
        return Result(submission, scoring, None, None, submission.error)
    return Result(submission, scoring, score.public, score.private if revealed else None, score.error)
