"""What the API and the exports say about each thing. A field that is not listed here is not sent."""

from typing import Any

from caloarena.app.clock import iso
from caloarena.app.links import public_link
from caloarena.app.models import Competition, Round, Team, User
from caloarena.app.rules.markdown_pages import get_page
from caloarena.app.rules.quota import quota_of
from caloarena.app.rules.results import Result
from caloarena.app.rules.viewers import Viewer
from caloarena.scorer.task import get_task

Reply = dict[str, Any]


def competition_summary(competition: Competition, *, joined: bool) -> Reply:
    current = competition.current_round
    return {
        "slug": competition.slug,
        "title": competition.title,
        "url": public_link(f"/competitions/{competition.slug}"),
        "task": current.task if current else None,
        "closes_at": iso(current.closes_at) if current else None,
        "open": competition.is_open,
        "joined": joined,
    }


def competition_detail(viewer: Viewer) -> Reply:
    competition = viewer.competition
    return competition_summary(competition, joined=viewer.team is not None) | {
        "daily_limit": competition.daily_limit,
        "team_size": competition.team_size,
        "final_count": competition.final_count,
        "merge_deadline": iso(competition.merge_deadline),
        "rules": get_page(competition, "rules").body,
        "rounds": [_round(round_) for round_ in viewer.rounds],
        "team": own_team(viewer.team, viewer.account) if viewer.team else None,
    }


def _round(round_: Round) -> Reply:
    return {
        "number": round_.number,
        "name": round_.name,
        "task": round_.task,
        "id_column": get_task(round_.task).id_column,
        "opens_at": iso(round_.opens_at),
        "closes_at": iso(round_.closes_at),
        "reveals_at": iso(round_.reveals_at),
    }


def own_team(team: Team, user: User) -> Reply:
    quota = quota_of(team, user)
    return {
        "name": team.name,
        "members": [member.user.name for member in team.members],
        "quota": {"limit": quota.limit, "used": quota.used, "left": quota.left, "resets_at": iso(quota.resets_at)},
    }


def submission(result: Result) -> Reply:
    row = result.submission
    return {
        "id": row.id,
        "round": row.round.number,
        "team": row.team.name,
        "user": row.user.name if row.user else None,
        "file_name": row.file_name,
        "note": row.note,
        "submitted_at": iso(row.created_at),
        "late": row.is_late,
        "final": row.is_final,
        "status": row.status,
        "public_score": result.public_score,
        **({"private_score": result.private_score} if row.round.is_revealed else {}),
        "error": result.error,
    }
