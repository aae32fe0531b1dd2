"""The write-up and code that go with a team's final submissions."""

from collections.abc import Sequence

from sqlalchemy import select

from caloarena.app.database import db
from caloarena.app.models import Competition, Team, User, Writeup
from caloarena.app.rules import teams, text
from caloarena.app.rules.errors import NotFoundError
from caloarena.app.rules.submissions import Upload
from caloarena.app.rules.viewers import may_inspect
from caloarena.app.storage import storage

LONGEST_TEXT = 50_000
MAX_CODE_BYTES = 100 * 2**20


def writeups_of(team: Team) -> Sequence[Writeup]:
    """List a team's write-ups. The first is the one that it edits; more come from merges."""
    return db.session.scalars(select(Writeup).filter_by(team_id=team.id).order_by(Writeup.id)).all()


def writeups_in(competition: Competition) -> Sequence[Writeup]:
    query = select(Writeup).join(Team).where(Team.competition_id == competition.id)
    return db.session.scalars(query.order_by(Writeup.id)).all()


def save_writeup(user: User, competition: Competition, body: str, code: Upload | None) -> None:
    """Save the text, and replace the code if some is given. This stays possible after the deadline."""
    body = text.bounded(body, "The write-up", LONGEST_TEXT, required=False)
    code_key = storage().put(code.path, "code") if code else None
    team = teams.locked_team(user, competition)
    writeup = next(iter(writeups_of(team)), None) or Writeup(team_id=team.id)
    replaced = writeup.code_key if code else None
    writeup.text = body
    if code:
        writeup.code_key, writeup.code_name = code_key, text.file_name(code.name)
    db.session.add(writeup)
    db.session.commit()
    if replaced:
        storage().delete(replaced)


def code_of(user: User, writeup_id: int) -> tuple[str, str]:
    """Return the key and name of attached code, for its team and the organizers."""
    writeup = db.session.get(Writeup, writeup_id)
    if writeup and writeup.code_key and writeup.code_name and may_inspect(user, writeup.team):
        return writeup.code_key, writeup.code_name
    raise NotFoundError("Your team has attached no such code.")
