"""Figures about a whole round, for its organizers."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Job, Round, Team
from caloarena.app.rules import boards, jobs
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.ranking import candidates_by_team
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
    own = [_best_over_time(round_), *([_public_against_private(round_)] if round_.is_revealed else [])]
    job = latest_comparison(round_)
    compared = job.result["figures"] if job and job.result else []
    return [asdict(figure) for figure in own if any(figure.columns.values())] + list(compared)


def _best_over_time(round_: Round) -> Figure:
    ranked = select(Team.id, Team.name).where(Team.competition_id == round_.competition_id, ~Team.is_benchmark)
    names = dict(db.session.execute(ranked).all())
    entered = (each for own in candidates_by_team(round_).values() for each in own if each.team_id in names)
    sign = 1 if round_.scoring.better == "higher" else -1
    times, scores, teams = list[Cell](), list[Cell](), list[Cell]()
    best = None
    for candidate in sorted(entered, key=lambda candidate: candidate.created_at):
        if candidate.public is not None and (best is None or sign * candidate.public > sign * best):
            best = candidate.public
            times.append(clock.iso(candidate.created_at))
            scores.append(best)
            teams.append(names[candidate.team_id])
    columns = {"Time (UTC)": times, "Best public score": scores, "Team": teams}
    note = "Each point is a submission that took the lead."
    return Figure("The best score over time", "line", columns, note, x="Time (UTC)", y=("Best public score",))


def _public_against_private(round_: Round) -> Figure:
    entries = [entry for entry in boards.board_of(round_, "private").content["entries"] if entry["rank"]]
    fields = {"Team": "team", "Public rank": "public_rank", "Private rank": "rank"}
    columns = {label: [entry[field] for entry in entries] for label, field in fields.items()}
    note = "Teams above the diagonal lost places at the reveal."
    return Figure("Public against private rank", "scatter", columns, note, x="Public rank", y=("Private rank",))
