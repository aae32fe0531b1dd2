"""Rank the teams, and store the boards."""

import hashlib
import json
from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Subquery, func, or_, select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Board, Member, Round, Score, Submission, Team, User
from caloarena.app.rules.changes import lock
from caloarena.app.rules.measures import Entry, measure, secondary_metrics


def rebuild_boards(round_: Round) -> None:
    """Write a round's boards from its active scoring. The caller holds the competition's lock and commits."""
    public = _rebuild_public(round_)
    if _has_private_board(round_):
        _rebuild_private(round_, public)


def start_private_board(round_: Round) -> None:
    """Build the private board for its first reader, so that no score before the reveal has to pay for it."""
    lock(round_.competition)
    if not _has_private_board(round_):  # a whole class asks at the same moment
        _rebuild_private(round_, _rebuild_public(round_))
    db.session.commit()


def counting_submissions(round_: Round) -> Subquery:
    """Select the scored, timely submissions of the teams that are not disqualified."""
    facts = Submission.id, Submission.team_id, Submission.created_at, Submission.is_final, Score.public, Score.private
    query = (
        select(*facts, Team.name, Team.is_benchmark, func.count().over(partition_by=Team.id).label("team_total"))
        .join(Score, Score.submission_id == Submission.id)
        .join(Team, Team.id == Submission.team_id)
        .where(Score.scoring_id == round_.scoring.id, Score.public.is_not(None), Team.disqualified_for.is_(None))
    )
    if round_.closes_at is not None:
        query = query.where(or_(Submission.created_at < round_.closes_at, Team.is_benchmark))
    return query.subquery()


def _has_private_board(round_: Round) -> bool:
    return db.session.scalar(select(Board.revision).filter_by(round_id=round_.id, split="private")) is not None


def _rebuild_public(round_: Round) -> list[Entry]:
    public = _entries(round_, "public", counting_submissions(round_))
    measure(round_, "public", public, _stored_public_entries(round_))
    _store(round_, "public", public)
    return public


def _rebuild_private(round_: Round, public: list[Entry]) -> None:
    private = _entries(round_, "private", _finals(round_))
    public_ranks = {entry["team_id"]: entry["rank"] for entry in public}
    for entry in private:
        before = public_ranks[entry["team_id"]]
        entry.update(rank_range=None, public_rank=before, rank_change=entry["rank"] and before - entry["rank"])
    measure(round_, "private", private)
    _store(round_, "private", private)


def _best_first(round_: Round, split: str, rows: Subquery) -> list[ColumnElement[Any]]:
    """Order by score. Of equal scores, the earlier submission wins."""
    score = rows.c[split].desc() if round_.scoring.better == "higher" else rows.c[split].asc()
    return [score.nulls_last(), rows.c.created_at, rows.c.id]


def _first_of_each_team(rows: Subquery, order: list[ColumnElement[Any]], count: int) -> Subquery:
    place = func.row_number().over(partition_by=rows.c.team_id, order_by=order)
    placed = select(rows, place.label("place")).subquery()
    return select(*(placed.c[column.key] for column in rows.c)).where(placed.c.place <= count).subquery()


def _finals(round_: Round) -> Subquery:
    """Select each team's picks, with its best public scores in the slots left empty."""
    rows = counting_submissions(round_)
    order = [rows.c.is_final.desc(), *_best_first(round_, "public", rows)]
    return _first_of_each_team(rows, order, round_.competition.final_count)


def _entries(round_: Round, split: str, candidates: Subquery) -> list[Entry]:
    """Rank each team's best candidate. `measure` fills in what is None here."""
    best = _first_of_each_team(candidates, _best_first(round_, split, candidates), 1)
    query = select(best).where(best.c[split].is_not(None)).order_by(*_best_first(round_, split, best))
    members, entries, rank = _members_by_team(round_), [], 0
    for row in db.session.execute(query).mappings():
        rank += not row["is_benchmark"]
        entries.append(
            {
                "rank": None if row["is_benchmark"] else rank,
                "team": row["name"],
                "team_id": row["team_id"],
                "benchmark": row["is_benchmark"],
                "members": members[row["team_id"]],
                "description": None,
                "submissions": row["team_total"],
                "score": row[split],
                "interval": None,
                "tied_with_leader": None,
                "metrics": None,
                "submission_id": row["id"],
                "submitted_at": clock.iso(row["created_at"]),
            }
        )
    return entries


def _members_by_team(round_: Round) -> dict[int, list[str]]:
    query = select(Member.team_id, User.name).join(User).where(Member.competition_id == round_.competition_id)
    members = defaultdict(list)
    for team_id, name in db.session.execute(query.order_by(User.name_key)):
        members[team_id].append(name)
    return members


def _stored_public_entries(round_: Round) -> list[Entry]:
    """Return the public board as it stands, unless it shows another scoring."""
    body = db.session.scalar(select(Board.body).filter_by(round_id=round_.id, split="public"))
    board = json.loads(body or "{}")
    return board["entries"] if board.get("scoring_version") == round_.scoring.version else []


def _store(round_: Round, split: str, entries: list[Entry]) -> None:
    scoring = round_.scoring
    content = {
        "round": round_.number,
        "split": split,
        "scoring_version": scoring.version,
        "metric": {"name": scoring.metric, "label": scoring.label, "better": scoring.better},
        "secondary_metrics": secondary_metrics(round_),
        "entries": entries,
    }
    body = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
    db.session.merge(Board(round_id=round_.id, split=split, revision=hashlib.sha256(body).hexdigest()[:20], body=body))
