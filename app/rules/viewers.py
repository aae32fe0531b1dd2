"""Who may see which competition, and in what role."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, SQLColumnExpression, exists, or_, select
from sqlalchemy.orm import selectinload

from caloarena.app.database import db
from caloarena.app.models import ApiToken, Competition, Member, Organizer, Round, Team, User
from caloarena.app.rules.changes import organizes
from caloarena.app.rules.errors import ForbiddenError, NotFoundError, NotSignedInError

_STAND_IN_ID = 0  # no stored team has it


@dataclass(frozen=True)
class Viewer:
    """Somebody who may see a competition."""

    competition: Competition
    user: User | None
    team: Team | None
    is_organizer: bool
    is_previewing: bool = False  # an organizer who asked to see what participants see

    @property
    def account(self) -> User:
        if self.user is None:
            raise NotSignedInError("Sign in to continue.")
        return self.user

    @property
    def has_stand_in(self) -> bool:
        """Tell whether `team` is only made up, for a preview."""
        return self.team is not None and self.team.id == _STAND_IN_ID

    @property
    def is_insider(self) -> bool:
        """Tell whether the data and the discussion are theirs to see."""
        return self.team is not None or self.is_organizer

    @property
    def rounds(self) -> list[Round]:
        return [round_ for round_ in self.competition.rounds if round_.has_opened or self.is_organizer]

    def find_round(self, number: int | None = None) -> Round | None:
        """Find a round by number, or else the latest that has opened."""
        if number is not None:
            return next((round_ for round_ in self.rounds if round_.number == number), None)
        return self.competition.current_round or next(iter(self.rounds), None)

    def round(self, number: int | None = None) -> Round:
        if round_ := self.find_round(number):
            return round_
        if number is None:
            raise ForbiddenError("This competition has not opened yet.")
        raise NotFoundError(f"There is no round {number} yet.")

    def require_insider(self) -> None:
        if not self.is_insider:
            self.own_team()

    def own_team(self) -> Team:
        if self.team is None:
            raise ForbiddenError("Join this competition first.")
        return self.team


def visible_to(user_id: int | SQLColumnExpression[int] | None) -> ColumnElement[bool]:
    """Return the condition under which a competition can be seen."""
    if user_id is None:
        return Competition.is_open.is_(True)
    roles = (
        exists().where(role.competition_id == Competition.id, role.user_id == user_id).correlate_except(role)
        for role in (Member, Organizer)
    )
    return or_(Competition.is_open, *roles)


def admitted_tokens(competition: Competition) -> set[str | None]:
    """Return the digest of every API token that may see a competition, and None if a visitor may."""
    may_see = exists().where(Competition.id == competition.id, visible_to(ApiToken.user_id))
    return {*db.session.scalars(select(ApiToken.digest).where(may_see)), *([None] if competition.is_open else [])}


def visible_competitions(user: User | None) -> Sequence[Competition]:
    query = select(Competition).where(visible_to(user.id if user else None)).order_by(Competition.id)
    return db.session.scalars(query.options(selectinload(Competition.rounds))).all()


def view(user: User | None, slug: str, *, preview: bool = False) -> Viewer:
    """Open a competition. One that is hidden from this user answers just as one that does not exist."""
    query = select(Competition).where(Competition.slug == slug, visible_to(user.id if user else None))
    if (competition := db.session.scalar(query)) is None:
        raise NotFoundError("There is no such competition, or you need an invitation to it.")
    if user is None:
        return Viewer(competition, None, None, is_organizer=False)
    team, is_organizer = team_of(user, competition), organizes(user, competition)
    if is_organizer and preview:
        return Viewer(competition, user, team or _stand_in(user, competition), is_organizer=False, is_previewing=True)
    return Viewer(competition, user, team, is_organizer)


def _stand_in(user: User, competition: Competition) -> Team:
    """Make up the team of somebody who has just joined. It is never stored."""
    members = [Member(user=user)]
    return Team(
        id=_STAND_IN_ID, competition=competition, name=user.name, join_code="(none in a preview)", members=members
    )


def team_of(user: User, competition: Competition) -> Team | None:
    query = select(Team).join(Member).where(Member.competition_id == competition.id, Member.user_id == user.id)
    return db.session.scalar(query)


def may_inspect(user: User, team: Team) -> bool:
    """Tell whether a team's submissions and write-up are this user's to see."""
    return team_of(user, team.competition) is team or organizes(user, team.competition)


def joined_ids(user: User | None) -> set[int]:
    return set(db.session.scalars(select(Member.competition_id).filter_by(user_id=user.id))) if user else set()
