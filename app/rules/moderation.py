"""What organizers can do about teams and participants."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Row, func, select
from sqlalchemy.orm import joinedload, subqueryload

from caloarena.app.database import db
from caloarena.app.models import Competition, Grant, Member, Organizer, Round, Score, Submission, Team, User
from caloarena.app.rules import accounts, jobs, teams, text
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.errors import ForbiddenError, NotFoundError, RuleError
from caloarena.app.rules.viewers import joined_ids


def teams_with_counts(competition: Competition) -> Sequence[Row[Team, int]]:
    """List the teams by name, each with its number of submissions."""
    count = select(func.count()).where(Submission.team_id == Team.id).scalar_subquery()
    query = select(Team, count).where(Team.competition_id == competition.id).order_by(Team.name_key)
    return db.session.execute(query.options(subqueryload(Team.members))).all()


def get_team(competition: Competition, team: int | str) -> Team:
    """Find a team by its id or its name."""
    found = db.session.get(Team, team) if isinstance(team, int) else teams.find_team(competition, team)
    if found is None or found.competition_id != competition.id:
        raise NotFoundError(f"This competition has no team {team}.")
    return found


def grant_submissions(actor: Actor, team: Team, count: int) -> None:
    """Raise a team's limit until the next reset, for members who have just left another team too."""
    if not 1 <= count <= 1000:
        raise RuleError("Grant between 1 and 1,000 submissions.")
    organize(actor, team.competition, f"Gave {team.name} {count} extra submissions for today.")
    db.session.add(Grant(team_id=team.id, amount=count))
    for member in team.members:
        member.sits_out_until = None
    db.session.commit()


def disqualify(actor: Actor, team: Team, reason: str) -> None:
    """Take a team off the boards and stop its submissions. Nothing is deleted."""
    reason = text.line(reason, "The reason", 300)
    _set_standing(actor, team, reason, f"Disqualified {team.name}: {reason}")


def reinstate(actor: Actor, team: Team) -> None:
    _set_standing(actor, team, None, f"Reinstated {team.name}.")


def _set_standing(actor: Actor, team: Team, reason: str | None, action: str) -> None:
    organize(actor, team.competition, action)
    team.disqualified_for = reason
    jobs.refresh_boards(team.competition)
    db.session.commit()


def identical_submissions(round_: Round) -> list[list[Submission]]:
    """Group the submissions that give the same result on every event, where they come from different teams."""
    scored = (Score.scoring_id == round_.scoring.id, Score.submission_id == Submission.id)
    shared = select(Score.fingerprint).where(*scored).group_by(Score.fingerprint)
    shared = shared.having(func.count(Submission.team_id.distinct()) > 1).correlate(None)
    query = select(Score.fingerprint, Submission).where(*scored, Score.fingerprint.in_(shared))
    groups = defaultdict(list)
    for fingerprint, submission in db.session.execute(
        query.options(joinedload(Submission.team)).order_by(Submission.id)
    ):
        groups[fingerprint].append(submission)
    return list(groups.values())


def reset_link(actor: Actor, user: User) -> str:
    """Make a one-time link that sets a user's password.

    The link opens the whole account, so an organizer gets one only for somebody whose every role is
    that of a participant in the organizer's own competitions.
    """
    joined = joined_ids(user)
    if actor is not None:
        own = set(db.session.scalars(select(Organizer.competition_id).filter_by(user_id=actor.id)))
        organizes_any = user.is_organizer or db.session.scalar(select(Organizer).filter_by(user_id=user.id).limit(1))
        if not joined or not joined <= own or organizes_any or user.oidc_subject:
            raise ForbiddenError(
                f"Only the server's operator can reset this account, with `caloarena admin reset-link`: {user.name} "
                "organizes, signs in through an institute, or takes part in a competition that is not yours."
            )
    joined_competitions = select(Competition).join(Member).where(Member.user_id == user.id).order_by(Competition.id)
    for competition in db.session.scalars(joined_competitions).all():
        organize(actor, competition, f"Made a password-reset link for {user.name}.")
    db.session.commit()
    return accounts.reset_link(user)
