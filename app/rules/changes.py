"""How a change to a competition starts: under its lock and, for organizers, on the record."""

from collections.abc import Sequence
from typing import TypeAlias

from sqlalchemy import select, update

from caloarena.app.database import db
from caloarena.app.models import AuditEntry, Competition, Organizer, User
from caloarena.app.rules.errors import ForbiddenError

# None stands for the server's operator, who acts from the command line.
Actor: TypeAlias = User | None


def lock(competition: Competition) -> None:
    """Wait for this competition's other writers, and hold them off until the commit. Objects are then read afresh."""
    # A write that changes nothing locks the row in PostgreSQL and the database in SQLite.
    db.session.execute(update(Competition).where(Competition.id == competition.id).values(title=Competition.title))
    db.session.expire_all()


def organizes(user: User, competition: Competition) -> bool:
    return db.session.get(Organizer, (competition.id, user.id)) is not None


def require_organizer(actor: Actor, competition: Competition) -> None:
    if actor is not None and not organizes(actor, competition):
        raise ForbiddenError(f"{actor.name} does not organize this competition.")


def organize(actor: Actor, competition: Competition, action: str) -> None:
    """Start an organizer's action: check their right, take the lock and write the audit log. The caller commits."""
    require_organizer(actor, competition)
    lock(competition)
    db.session.add(
        AuditEntry(competition_id=competition.id, actor=actor.name if actor else "(operator)", action=action)
    )


def audit_log(competition: Competition) -> Sequence[AuditEntry]:
    query = select(AuditEntry).filter_by(competition_id=competition.id).order_by(AuditEntry.id.desc())
    return db.session.scalars(query).all()
