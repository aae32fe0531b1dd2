"""The daily limit: per team, reset at 00:00 UTC, and charged only for submissions that get a score."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Grant, Submission, Team, User
from caloarena.app.rules.errors import LimitError

# Invalid files are free, so they need a cap of their own.
INVALID_PER_DAY = 100


@dataclass(frozen=True)
class Quota:
    limit: int
    used: int
    invalid: int
    resets_at: datetime
    sits_out: bool

    @property
    def left(self) -> int:
        return 0 if self.sits_out else max(0, self.limit - self.used)

    def require_room(self) -> None:
        wait = (self.resets_at - clock.now()).total_seconds()
        reset = f"The limit resets at 00:00 UTC, in {wait // 3600:.0f} h {wait % 3600 // 60:.0f} min."
        if self.sits_out:
            raise LimitError(f"You left a team today, and its allowance stayed with it. {reset}", retry_after=wait)
        if not self.left:
            raise LimitError(f"Your team has no submissions left today. {reset}", retry_after=wait)
        if self.invalid >= INVALID_PER_DAY:
            raise LimitError(f"Your team has sent {self.invalid} invalid files today. {reset}", retry_after=wait)


def quota_of(team: Team, user: User | None = None, moment: datetime | None = None) -> Quota:
    """Return a team's allowance for the day, as it applies to one of its members if one is given."""
    start = clock.start_of_day(moment or clock.now())
    end = start + timedelta(days=1)
    is_invalid = Submission.failure.in_(("invalid", "too_costly"))
    used, invalid = db.session.execute(
        select(func.count().filter(Submission.is_charged), func.count().filter(is_invalid)).where(
            Submission.team_id == team.id, Submission.created_at >= start, Submission.created_at < end
        )
    ).one()
    extra = db.session.scalar(
        select(func.sum(Grant.amount)).where(
            Grant.team_id == team.id, Grant.created_at >= start, Grant.created_at < end
        )
    )
    sits_out = any(each.user is user and each.sits_out_until == end for each in team.members)
    return Quota(team.competition.daily_limit + (extra or 0), used, invalid, end, sits_out)


def used_in_all(team: Team) -> int:
    return db.session.scalars(select(func.count()).where(Submission.team_id == team.id, Submission.is_charged)).one()


def extras_used(team: Team) -> int:
    """Count the submissions that a team made beyond the daily limit, as organizers had granted them."""
    limit = team.competition.daily_limit
    granted = db.session.scalars(select(Grant.created_at).filter_by(team_id=team.id))
    days = [quota_of(team, moment=day) for day in set(map(clock.start_of_day, granted))]
    return sum(max(0, min(day.used, day.limit) - limit) for day in days)
