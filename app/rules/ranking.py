"""Rank the teams, and store the boards."""

import hashlib
import json
from collections import defaultdict
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Subquery, delete, exists, func, or_, select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Board, Job, Member, Round, Score, Submission, Team, User
from caloarena.app.rules import jobs
from caloarena.app.rules.changes import lock
from caloarena.app.rules.measures import Entry, measure, secondary_metrics

# Nobody can see a private board before the reveal, so there is none until shortly before.
_HEAD_START = timedelta(minutes=1)


def rebuild_boards(round_: Round) -> None:
    """Write a round's boards from its active scoring. The caller holds the competition's lock and commits."""
    public = _entries(round_, "public", counting_submissions(round_))
    measure(round_, "public", public, _stored_public_entries(round_))
    _store(round_, "public", public)
    if round_.reveals_at is None or round_.reveals_at > clock.now() + _HEAD_START:
        db.session.execute(delete(Board).filter_by(round_id=round_.id, split="private"))  # the reveal may have moved
        return

    private = _entries(round_, "private", _finals(round_))
    public_ranks = {entry["team_id"]: entry["rank"] for entry in public}
    for entry in private:
        before = public_ranks[entry["team_id"]]
        entry.update(rank_range=None, public_rank=before, rank_change=entry["rank"] and before - entry["rank"])
    measure(round_, "private", private)
    _store(round_, "private", private)


def rebuild_at_once(round_: Round) -> None:
    """Rebuild the boards in this process, for a command after which they must be current."""
    lock(round_.competition)
    rebuild_boards(round_)
    db.session.commit()


def prepare_reveals() -> None:
    """Have workers build the private boards whose time has come. After a failure, that waits for a while."""
    now = clock.now()
    is_built = exists().where(Board.round_id == Round.id, Board.split == "private")
    in_hand = or_(Job.status.in_(jobs.UNFINISHED), (Job.status == "failed") & (Job.finished_at > now - _HEAD_START))
    is_asked_for = exists().where(Job.competition_id == Round.competition_id, Job.kind == "board", in_hand)
    due = select(Round).where(Round.reveals_at <= now + _HEAD_START, ~is_built, ~is_asked_for)
    for round_ in db.session.scalars(due).all():
        jobs.refresh_boards(round_.competition)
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
