"""Figures about a whole round, for its organizers."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Job, Round
from caloarena.app.rules import boards, jobs
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.ranking import counting_submissions
from caloarena.scorer.figures import Cell, Figure


def request_comparison(actor: Actor, round_: Round) -> Job:
    """Have a worker compare the leading teams' solutions, which means reading all their files."""
    organize(actor, round_.competition, f"Asked for a comparison of the solutions in {round_.name}.")
    job = jobs.enqueue("analysis", round_.competition, scoring=round_.scoring, arguments={"round_id": round_.id})
    db.session.commit()
    return job


def latest_comparison(round_: Round) -> Job | None:
    query = select(Job).filter_by(kind="analysis", scoring_id=round_.scoring.id)
    return db.session.scalar(query.order_by(Job.id.desc()).limit(1))


def figures_of(round_: Round) -> list[dict[str, Any]]:
    own = [_best_over_time(round_)]
    if round_.is_revealed:
        own.append(_public_against_private(boards.board_of(round_, "private").content["entries"]))
    job = latest_comparison(round_)
    compared = job.result["figures"] if job and job.result else []
    return [asdict(figure) for figure in own if any(figure.columns.values())] + list(compared)


def _best_over_time(round_: Round) -> Figure:
    rows = counting_submissions(round_).c
    entered = select(rows.created_at, rows.public, rows.name).where(~rows.is_benchmark).order_by(rows.created_at)
    sign = 1 if round_.scoring.better == "higher" else -1
    times, scores, teams = list[Cell](), list[Cell](), list[Cell]()
    best = None
    for sent, score, team in db.session.execute(entered):
        if best is None or sign * score > sign * best:
            best = score
            times.append(clock.iso(sent))
            scores.append(score)
            teams.append(team)
    columns = {"Time (UTC)": times, "Best public score": scores, "Team": teams}
    note = "Each point is a submission that took the lead."
    return Figure("The best score over time", "line", columns, note, x="Time (UTC)", y=("Best public score",))


def _public_against_private(entries: list[dict[str, Any]]) -> Figure:
    fields = {"Team": "team", "Public rank": "public_rank", "Private rank": "rank"}
    columns = {label: [entry[field] for entry in entries if entry["rank"]] for label, field in fields.items()}
    note = "Teams above the diagonal lost places at the reveal."
    return Figure("Public against private rank", "scatter", columns, note, x="Public rank", y=("Private rank",))
