"""Rank the teams, and say which ranks differ."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import case, func, or_, select, true

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Board, Member, Round, Score, Submission, Team, User
from caloarena.scorer.task import get_task


class Candidate(NamedTuple):
    """A submission that can count."""

    id: int
    team_id: int
    created_at: datetime
    is_final: bool
    public: float | None
    private: float | None
    team_total: int
    place: int


def candidates_by_team(round_: Round, *, best: int | None = None) -> dict[int, list[Candidate]]:
    """List each team's scored, timely submissions, best public score first; with `best`, so many and its picks."""
    order = Score.public.desc() if round_.scoring.better == "higher" else Score.public.asc()
    place = func.row_number().over(partition_by=Team.id, order_by=(order, Submission.created_at, Submission.id))
    facts = Submission.id, Submission.team_id, Submission.created_at, Submission.is_final, Score.public, Score.private
    query = (
        select(*facts, func.count().over(partition_by=Team.id), place.label("place"))
        .join(Score, Score.submission_id == Submission.id)
        .join(Team, Team.id == Submission.team_id)
        .where(Score.scoring_id == round_.scoring.id, Score.public.is_not(None), Team.disqualified_for.is_(None))
    )
    if round_.closes_at is not None:
        query = query.where(or_(Submission.created_at < round_.closes_at, Team.is_benchmark))
    placed = query.subquery()
    wanted = select(placed).where(true() if best is None else or_(placed.c.place <= best, placed.c.is_final))
    by_team = defaultdict(list)
    for row in db.session.execute(wanted.order_by(placed.c.place)):
        by_team[row.team_id].append(Candidate(*row))
    return by_team


def finals_among(candidates: Sequence[Candidate], slots: int) -> list[Candidate]:
    """Return a team's picks, with its best public scores in the slots left empty."""
    return sorted(candidates, key=lambda candidate: not candidate.is_final)[:slots]


def rebuild_boards(round_: Round) -> None:
    """Write both boards from the active scoring. The caller holds the competition's lock and commits."""
    by_team = candidates_by_team(round_, best=round_.competition.final_count)
    teams = _describe_teams(round_)
    public = _entries(round_, "public", [candidates[0] for candidates in by_team.values()], teams)
    finals = (finals_among(candidates, round_.competition.final_count) for candidates in by_team.values())
    counted = [best for picks in finals for best in _ordered(picks, round_, "private")[:1]]
    private = _entries(round_, "private", counted, teams)
    public_ranks = {entry["team_id"]: entry["rank"] for entry in public}
    for entry in private:
        entry["public_rank"] = public_ranks[entry["team_id"]]
        entry["rank_change"] = entry["rank"] and entry["public_rank"] - entry["rank"]
    _store(round_, "public", public)
    _store(round_, "private", private)


def _ordered(candidates: Sequence[Candidate], round_: Round, split: str) -> list[Candidate]:
    """Sort from best to worst. Of equal scores, the earlier submission wins."""
    sign = -1 if round_.scoring.better == "higher" else 1
    scored = (candidate for candidate in candidates if getattr(candidate, split) is not None)
    return sorted(scored, key=lambda candidate: (sign * getattr(candidate, split), candidate.created_at, candidate.id))


def _describe_teams(round_: Round) -> dict[int, dict[str, Any]]:
    rows = db.session.execute(
        select(Team.id, Team.name, Team.is_benchmark, User.name)
        .outerjoin(Member, Member.team_id == Team.id)
        .outerjoin(User, User.id == Member.user_id)
        .where(Team.competition_id == round_.competition_id)
        .order_by(User.name_key)
    )
    teams: dict[int, dict[str, Any]] = {}
    for team_id, name, is_benchmark, member in rows:
        facts = {"team": name, "team_id": team_id, "benchmark": is_benchmark, "members": []}
        team = teams.setdefault(team_id, facts)
        if member is not None:
            team["members"].append(member)
    return teams


def _entries(
    round_: Round, split: str, counted: Sequence[Candidate], teams: dict[int, dict[str, Any]]
) -> list[dict[str, Any]]:
    counted = _ordered(counted, round_, split)
    # Teams' notes are their own. One that no user wrote describes a benchmark.
    description = case((Submission.user_id.is_(None), Submission.note)).label("description")
    query = (
        select(Submission.id, description, Score.summary, getattr(Score, f"{split}_replicates").label("draws"))
        .join(Score, Score.submission_id == Submission.id)
        .where(Score.scoring_id == round_.scoring.id, Submission.id.in_([candidate.id for candidate in counted]))
    )
    details = {row.id: row for row in db.session.execute(query)}
    names = [metric["name"] for metric in _secondary_metrics(round_)]
    entries, rank = [], 0
    for candidate in counted:
        team = teams[candidate.team_id]
        rank += not team["benchmark"]
        entries.append(
            {
                "rank": None if team["benchmark"] else rank,
                **team,
                "description": details[candidate.id].description or None,
                "submissions": candidate.team_total,
                "score": getattr(candidate, split),
                "interval": None,
                "tied_with_leader": None,
                **({"rank_range": None} if split == "private" else {}),
                "metrics": {name: _brief(details[candidate.id].summary[split].get(name)) for name in names},
                "submission_id": candidate.id,
                "submitted_at": clock.iso(candidate.created_at),
            }
        )
    draws = [details[candidate.id].draws for candidate in counted]
    if draws and all(draws):
        _add_uncertainty(entries, draws, round_.scoring.better)
    return entries


def _brief(figure: float | None) -> float | None:
    """Drop digits that mean nothing from a figure that ranks nobody. The board is sent very often."""
    return figure and float(f"{figure:.7g}")


def _add_uncertainty(entries: list[dict[str, Any]], draws: list[bytes], better: str) -> None:
    """Compare each entry with the leading team, on replicates that all come from the same resampled events."""
    import numpy as np  # only workers get here

    from caloarena.scorer.standings import intervals, rank_ranges, tied_with

    replicates = np.frombuffer(b"".join(draws), "<f8").reshape(len(entries), -1)
    ranked = [index for index, entry in enumerate(entries) if entry["rank"]]
    ties = tied_with(replicates, ranked[0] if ranked else 0)
    for entry, interval, tied in zip(entries, intervals(replicates).tolist(), ties.tolist(), strict=True):
        entry["interval"], entry["tied_with_leader"] = interval, tied
    if ranked and "rank_range" in entries[0]:
        ranges = rank_ranges(replicates[ranked], higher_is_better=better == "higher").tolist()
        for index, (best, worst) in zip(ranked, ranges, strict=True):
            entries[index]["rank_range"] = [min(best, entries[index]["rank"]), max(worst, entries[index]["rank"])]


def _secondary_metrics(round_: Round) -> list[dict[str, Any]]:
    ranking = None if round_.scoring.custom_metric_id else round_.scoring.metric
    others = (metric for metric in get_task(round_.task).metrics if metric.name != ranking)
    return [{"name": metric.name, "label": metric.label, "better": metric.better} for metric in others]


def _store(round_: Round, split: str, entries: list[dict[str, Any]]) -> None:
    scoring = round_.scoring
    content = {
        "round": round_.number,
        "split": split,
        "scoring_version": scoring.version,
        "metric": {"name": scoring.metric, "label": scoring.label, "better": scoring.better},
        "secondary_metrics": _secondary_metrics(round_),
        "entries": entries,
    }
    body = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
    db.session.merge(Board(round_id=round_.id, split=split, revision=hashlib.sha256(body).hexdigest()[:20], body=body))
