"""The daily limit: per team, reset at 00:00 UTC, and charged only for submissions that get a score."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import QuotaChange, Submission, Team
from caloarena.app.rules.errors import LimitError

# Invalid files are free, so they need a cap of their own.
INVALID_PER_DAY = 100


@dataclass(frozen=True)
class Quota:
    limit: int
    used: int
    invalid: int
    resets_at: datetime

    @property
    def left(self) -> int:
        return max(0, self.limit - self.used)

    def require_room(self) -> None:
        wait = (self.resets_at - clock.now()).total_seconds()
        reset = f"The limit resets at 00:00 UTC, in {wait // 3600:.0f} h {wait % 3600 // 60:.0f} min."
        if not self.left:
            raise LimitError(f"Your team has no submissions left today. {reset}", retry_after=wait)
        if self.invalid >= INVALID_PER_DAY:
            raise LimitError(f"Your team has sent {self.invalid} invalid files today. {reset}", retry_after=wait)


def quota_of(team: Team, moment: datetime | None = None) -> Quota:
    start = clock.start_of_day(moment or clock.now())
    end = start + timedelta(days=1)
    used, invalid = db.session.execute(
        select(func.count().filter(Submission.is_charged), func.count().filter(Submission.failure == "invalid")).where(
            Submission.team_id == team.id, Submission.created_at >= start, Submission.created_at < end
        )
    ).one()
    change = db.session.scalar(
        select(func.sum(QuotaChange.amount)).where(
            QuotaChange.team_id == team.id, QuotaChange.created_at >= start, QuotaChange.created_at < end
        )
    )
    return Quota(max(0, team.competition.daily_limit + (change or 0)), used, invalid, end)


def used_in_all(*teams: Team) -> int:
    """Count the teams' submissions since the start, less those that organizers granted on top of the limit."""
    ids = [team.id for team in teams]
    used = db.session.scalar(select(func.count()).where(Submission.team_id.in_(ids), Submission.is_charged))
    granted = select(func.sum(QuotaChange.amount)).where(QuotaChange.team_id.in_(ids), QuotaChange.amount > 0)
    return (used or 0) - (db.session.scalar(granted) or 0)
