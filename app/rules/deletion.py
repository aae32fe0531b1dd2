"""Take back a round or a competition that was made by mistake."""

import logging

from sqlalchemy import delete, func, or_, select

from caloarena.app.database import db
from caloarena.app.housekeeping import freeing_files
from caloarena.app.models import (
    AuditEntry,
    Board,
    Competition,
    CustomMetric,
    Grant,
    Invite,
    Job,
    Member,
    Organizer,
    Page,
    Post,
    Round,
    Score,
    Scoring,
    Submission,
    Team,
    Writeup,
)
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.competitions import page_texts
from caloarena.app.rules.errors import ConflictError, RuleError

log = logging.getLogger(__name__)


def participants_submissions(competition: Competition, round_: Round | None = None) -> int:
    """Count the submissions that came from neither an organizer nor a baseline, in one round or in all."""
    organizers = select(Organizer.user_id).filter_by(competition_id=competition.id)
    theirs = Submission.user_id.is_not(None), Submission.user_id.not_in(organizers)
    rounds = [round_.id] if round_ else [each.id for each in competition.rounds]
    return db.session.scalars(select(func.count()).where(Submission.round_id.in_(rounds), *theirs)).one()


def delete_round(actor: Actor, round_: Round) -> None:
    """Delete a round to which no participant has submitted, with its benchmarks and jobs."""
    competition = round_.competition
    organize(actor, competition, f"Deleted {round_.name}.")
    if participants_submissions(competition, round_):
        raise ConflictError(f"Participants have submitted to {round_.name}, so it stays. Close it, and add a round.")
    texts = page_texts(round_)
    for page in competition.pages:
        if len(competition.rounds) == 1 and page.body == texts.get(page.slug):
            page.body = ""  # nobody has edited it, so the next round's text can take its place
    with freeing_files():
        _delete_rows_of(round_)


def delete_competition(actor: Actor, competition: Competition, typed: str, *, with_submissions: bool = False) -> None:
    """Delete all but its people's accounts. `typed` repeats the slug. Only the operator can add `with_submissions`."""
    organize(actor, competition, "Deleted the competition.")
    if typed.strip() != competition.slug:
        raise RuleError(f"Nothing was deleted. To delete this competition, type {competition.slug}.")
    if (count := participants_submissions(competition)) and not (with_submissions and actor is None):
        raise ConflictError(
            f"Nothing was deleted, since participants have made submissions ({count}). Only the server's operator can "
            f"delete those, with: caloarena admin delete-competition {competition.slug} --with-submissions"
        )
    with freeing_files():
        for round_ in competition.rounds:
            _delete_rows_of(round_)
        teams = select(Team.id).filter_by(competition_id=competition.id)
        for of_teams in (Grant, Writeup):
            db.session.execute(delete(of_teams).where(of_teams.team_id.in_(teams)))
        for table in (Job, Member, Team, CustomMetric, Page, Post, Invite, Organizer, AuditEntry):
            db.session.execute(delete(table).filter_by(competition_id=competition.id))
        db.session.execute(delete(Competition).filter_by(id=competition.id))
    log.info("%s deleted the competition %s", actor.name if actor else "The operator", typed.strip())


def _delete_rows_of(round_: Round) -> None:
    """A worker whose job goes loses its lease, so no result can follow."""
    submissions = select(Submission.id).filter_by(round_id=round_.id)
    scorings = select(Scoring.id).filter_by(round_id=round_.id)
    is_its_job = or_(
        Job.submission_id.in_(submissions),
        Job.scoring_id.in_(scorings),
        Job.arguments["round_id"].as_integer() == round_.id,
    )
    db.session.execute(delete(Job).where(is_its_job))
    db.session.execute(delete(Score).where(Score.scoring_id.in_(scorings)))
    for table in (Submission, Board, Scoring):
        db.session.execute(delete(table).filter_by(round_id=round_.id))
    db.session.execute(delete(Round).filter_by(id=round_.id))
