"""Letting people in: participants through a link, and organizers by name."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.links import public_link
from caloarena.app.models import Competition, Invite, Organizer, User
from caloarena.app.rules import text
from caloarena.app.rules.changes import Actor, organize, organizes
from caloarena.app.rules.errors import ConflictError, NotFoundError, RuleError
from caloarena.app.rules.viewers import team_of


def create_invite(actor: Actor, competition: Competition, *, days: float = 14, label: str = "") -> Invite:
    if not 0 < days <= 366:
        raise RuleError("An invitation lasts for more than 0 and at most 366 days.")
    label = text.line(label, "The label", 80, required=False)
    organize(actor, competition, f"Made an invitation for {days:g} days. {label}".strip())
    invite = Invite(competition_id=competition.id, label=label, expires_at=clock.now() + timedelta(days=days))
    db.session.add(invite)
    db.session.commit()
    return invite


def invites_of(competition: Competition) -> Sequence[Invite]:
    return db.session.scalars(select(Invite).filter_by(competition_id=competition.id).order_by(Invite.id.desc())).all()


def invite_link(invite: Invite) -> str:
    return public_link(f"/invite/{invite.code}")


def revoke_invite(actor: Actor, competition: Competition, invite_id: int) -> None:
    organize(actor, competition, f"Revoked invitation {invite_id}.")
    invite = db.session.scalar(select(Invite).filter_by(id=invite_id, competition_id=competition.id))
    if invite is None:
        raise NotFoundError("This competition has no such invitation.")
    invite.is_revoked = True
    db.session.commit()


def organizers_of(competition: Competition) -> Sequence[User]:
    query = select(User).join(Organizer).where(Organizer.competition_id == competition.id)
    return db.session.scalars(query.order_by(User.name_key)).all()


def add_organizer(actor: Actor, competition: Competition, user: User) -> None:
    organize(actor, competition, f"Made {user.name} an organizer.")
    if organizes(user, competition):
        raise ConflictError(f"{user.name} already organizes this competition.")
    if (team := team_of(user, competition)) and not team.is_benchmark:
        raise ConflictError(f"{user.name} competes in the team {team.name}. Mark that team as a benchmark first.")
    db.session.add(Organizer(competition_id=competition.id, user_id=user.id))
    db.session.commit()


def remove_organizer(actor: Actor, competition: Competition, user: User) -> None:
    if user is actor:
        raise RuleError("Ask another organizer to remove you.")
    organize(actor, competition, f"Removed {user.name} as an organizer.")
    if (role := db.session.get(Organizer, (competition.id, user.id))) is None:
        raise NotFoundError(f"{user.name} does not organize this competition.")
    db.session.delete(role)
    db.session.commit()
