"""Our things under Kaggle's names. Scores are text there, and what is unknown is left out."""

from typing import Any

from caloarena.app import replies
from caloarena.app.replies import Reply
from caloarena.app.rules import boards
from caloarena.app.rules.results import Result
from caloarena.app.rules.viewers import Viewer

_STATUS = {"queued": "PENDING", "scoring": "PENDING", "scored": "COMPLETE", "failed": "ERROR"}


def competition(viewer: Viewer) -> Reply:
    ours = replies.competition_summary(viewer.competition, joined=viewer.team is not None)
    round_ = viewer.find_round()
    entries = boards.standing_board(round_).content["entries"] if round_ else []
    ranks = {entry["team_id"]: entry["rank"] for entry in entries}
    return _known(
        ref=ours["slug"],
        title=ours["title"],
        url=ours["url"],
        deadline=ours["closes_at"],
        category="Community",
        reward="Knowledge",
        teamCount=sum(rank is not None for rank in ranks.values()),
        userHasEntered=ours["joined"],
        userRank=ranks.get(viewer.team.id) if viewer.team else None,
        maxDailySubmissions=viewer.competition.daily_limit,
    )


def submission(result: Result) -> Reply:
    ours = replies.submission(result)
    return _known(
        ref=ours["id"],
        fileName=ours["file_name"],
        totalBytes=result.submission.file_bytes,
        date=ours["submitted_at"],
        description=ours["note"],
        status=_STATUS[ours["status"]],
        errorDescription=ours["error"],
        publicScore=_score(ours["public_score"]),
        privateScore=_score(ours.get("private_score")),
        submittedBy=ours["user"],
        teamName=ours["team"],
    )


def board_entry(entry: Reply) -> Reply:
    return _known(
        teamId=entry["team_id"],
        teamName=entry["team"],
        submissionDate=entry["submitted_at"],
        score=_score(entry["score"]),
    )


def board_record(entry: Reply) -> Reply:
    """Give a row of the downloaded leaderboard, where benchmarks have rank 0."""
    return {
        "Rank": entry["rank"] or 0,
        "TeamId": entry["team_id"],
        "TeamName": entry["team"],
        "LastSubmissionDate": entry["submitted_at"],
        "Score": entry["score"],
        "SubmissionCount": entry["submissions"],
        "TeamMemberUserNames": ",".join(entry["members"]),
    }


def _score(value: float | None) -> str | None:
    return None if value is None else f"{value:.5f}"


def _known(**fields: Any) -> Reply:
    return {name: value for name, value in fields.items() if value is not None}
