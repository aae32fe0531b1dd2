"""Read the leaderboards that workers have built."""

import gzip
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import bindparam, or_, select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import ApiToken, Board, Competition, Round
from caloarena.app.rules.accounts import token_digest
from caloarena.app.rules.results import require_split, visible_splits
from caloarena.app.rules.viewers import visible_to


@dataclass(frozen=True)
class Snapshot:
    revision: str
    body: bytes

    @cached_property
    def content(self) -> dict[str, Any]:
        """Return the board as a dictionary, which callers share and must not change."""
        content: dict[str, Any] = json.loads(self.body)
        return content

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.body, 6)


# The latest snapshot of each board. Its revision is checked on every read, so it is never stale.
_latest: dict[tuple[int, str], Snapshot] = {}


_digest = bindparam("digest", type_=ApiToken.digest.type)
_user_id = select(ApiToken.user_id).where(ApiToken.digest == _digest).scalar_subquery()
_CURRENT_PUBLIC_BOARD = (
    select(Board.round_id, Board.revision)
    .join(Round, Round.id == Board.round_id)
    .join(Competition, Competition.id == Round.competition_id)
    .where(Competition.slug == bindparam("slug"), Round.opens_at <= bindparam("now"), Board.split == "public")
    .where(visible_to(_user_id), or_(_digest.is_(None), _user_id.is_not(None)))
    .order_by(Round.number.desc())
)


def board_of(round_: Round, split: str = "public") -> Snapshot:
    require_split(round_, split)
    revision = db.session.scalars(select(Board.revision).filter_by(round_id=round_.id, split=split)).one()
    return snapshot_at(round_.id, split, revision)


def current_public_board(token: str | None, slug: str) -> Snapshot | None:
    """Do in one statement what polling clients ask for. None means no: `view` and `board_of` will say why."""
    values = {"digest": token and token_digest(token), "slug": slug, "now": clock.now()}
    with db.engine.connect() as connection:
        row = connection.execute(_CURRENT_PUBLIC_BOARD, values).first()
    return snapshot_at(row[0], "public", row[1]) if row else None


def snapshot_at(round_id: int, split: str, revision: str) -> Snapshot:
    """Return a board at this revision or a later one. The caller has checked that it may be seen."""
    snapshot = _latest.get((round_id, split))
    if snapshot is None or snapshot.revision != revision:
        row = db.session.execute(select(Board.revision, Board.body).filter_by(round_id=round_id, split=split)).one()
        snapshot = _latest[round_id, split] = Snapshot(*row)
    return snapshot


def standing_board(round_: Round) -> Snapshot:
    """Return the private board once it is revealed, and the public one until then."""
    return board_of(round_, visible_splits(round_)[-1])
