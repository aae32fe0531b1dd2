"""Take back a round that was made from the wrong data."""

from sqlalchemy import delete, or_, select

from caloarena.app.database import db
from caloarena.app.models import Board, Job, Round, Score, Scoring, Submission, Team
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.competitions import page_texts
from caloarena.app.rules.errors import ConflictError
from caloarena.app.rules.jobs import UNFINISHED


def delete_round(actor: Actor, round_: Round) -> None:
    """Delete a round that has not opened, with its benchmarks. Its files stay, since a clone may share them."""
    competition = round_.competition
    organize(actor, competition, f"Deleted {round_.name}.")
    submissions = select(Submission.id).where(Submission.round_id == round_.id)
    if round_.has_opened or db.session.scalar(submissions.join(Team).where(~Team.is_benchmark).limit(1)):
        raise ConflictError("A round cannot be deleted once it has opened, or while it holds participants' files.")
    scorings = select(Scoring.id).where(Scoring.round_id == round_.id)
    is_its_job = or_(
        Job.submission_id.in_(submissions),
        Job.scoring_id.in_(scorings),
        Job.arguments["round_id"].as_integer() == round_.id,
    )
    # Locked, so that no worker claims one between this look and the deletion.
    statuses = db.session.scalars(select(Job.status).where(is_its_job).with_for_update()).all()
    if any(status in UNFINISHED for status in statuses):
        raise ConflictError("Workers still have jobs for this round. Wait for them, or cancel them in the console.")

    texts = page_texts(round_)
    for page in competition.pages:
        if len(competition.rounds) == 1 and page.body == texts.get(page.slug):
            page.body = ""  # nobody has edited it, so the next round's text can take its place
    db.session.execute(delete(Job).where(is_its_job))
    db.session.execute(delete(Score).where(Score.scoring_id.in_(scorings)))
    for table in (Submission, Board, Scoring):
        db.session.execute(delete(table).where(table.round_id == round_.id))
    db.session.execute(delete(Round).where(Round.id == round_.id))
    db.session.commit()
