"""The write-up and code that go with a team's final submissions."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import select
from werkzeug.utils import secure_filename

from caloarena.app.database import db
from caloarena.app.models import Competition, Team, User, Writeup
from caloarena.app.rules import teams, text
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.errors import NotFoundError
from caloarena.app.rules.submissions import Upload
from caloarena.app.rules.viewers import may_inspect, team_of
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
    teams.active_team(team_of(user, competition))  # so that a refusal leaves no file behind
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


def collect(actor: Actor, competition: Competition, out: Path) -> int:
    """Copy each write-up, with its code, into a folder of its own under the new folder `out`, and count them."""
    out.mkdir(parents=True)
    organize(actor, competition, "Exported the write-ups and code.")
    db.session.commit()
    written = writeups_in(competition)
    for writeup in written:
        (folder := out / secure_filename(f"{writeup.id}-{writeup.team.name}")).mkdir()
        (folder / "writeup.md").write_text(f"# {writeup.team.name}\n\n{writeup.text}\n", encoding="utf-8")
        if writeup.code_key:
            storage().copy_out(writeup.code_key, folder / secure_filename(f"code-{writeup.code_name}"))
    return len(written)


def code_of(user: User, writeup_id: int) -> tuple[str, str]:
    """Return the key and name of attached code, for its team and the organizers."""
    writeup = db.session.get(Writeup, writeup_id)
    if writeup and writeup.code_key and writeup.code_name and may_inspect(user, writeup.team):
        return writeup.code_key, writeup.code_name
    raise NotFoundError("Your team has attached no such code.")
