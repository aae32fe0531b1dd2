"""Read the stored leaderboards."""

import gzip
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import select

from caloarena.app.database import db
from caloarena.app.models import Board, Round
from caloarena.app.rules.ranking import start_private_board
from caloarena.app.rules.results import require_split, visible_splits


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


def board_of(round_: Round, split: str = "public") -> Snapshot:
    require_split(round_, split)
    query = select(Board.revision).filter_by(round_id=round_.id, split=split)
    if (revision := db.session.scalar(query)) is None:
        start_private_board(round_)
    snapshot = _latest.get((round_.id, split))
    if snapshot is None or snapshot.revision != revision:
        row = db.session.execute(select(Board.revision, Board.body).filter_by(round_id=round_.id, split=split)).one()
        snapshot = _latest[round_.id, split] = Snapshot(*row)
    return snapshot


def standing_board(round_: Round) -> Snapshot:
    """Return the private board once it is revealed, and the public one until then."""
    return board_of(round_, visible_splits(round_)[-1])
