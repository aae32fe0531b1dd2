"""Keep the disk and the tables from filling: leftovers, finished jobs, and uploads past their retention."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import Connection, and_, delete, or_, select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Allowance, Job, Round, Score, Scoring, Submission, Team, Worker, Writeup
from caloarena.app.rules.changes import lock
from caloarena.app.settings import settings
from caloarena.app.storage import storage
from caloarena.app.uploads import clear_leftovers

GRACE = timedelta(days=1)

log = logging.getLogger(__name__)


def tidy() -> None:
    """Do all that is safe to do unasked. Any number of processes may do so at once."""
    clear_leftovers()
    before = clock.now() - GRACE
    # Finished scorings stay, one for each submission: the console and the metrics show their times.
    routine = Job.kind.in_(("board", "report", "rescore"))
    db.session.execute(delete(Job).where(routine, Job.status.in_(("done", "cancelled")), Job.finished_at < before))
    db.session.execute(delete(Worker).where(Worker.seen_at < before))
    db.session.commit()
    db.session.execute(delete(Allowance).where(Allowance.full_at < before.timestamp()))
    db.session.commit()
    _apply_retention()


def _apply_retention() -> None:
    """Drop the old, large uploads that can never count: invalid ones, and late ones once the dates are final.

    Every other file stays, since a rescore, a choice of finals, a reinstatement or a new deadline could make it count.
    """
    if (days := settings().retention_days) is None:
        return
    late = and_(Round.reveals_at <= clock.now(), Submission.created_at >= Round.closes_at, ~Team.is_benchmark)
    expired = (
        select(Submission)
        .join(Round)
        .join(Team, Team.id == Submission.team_id)
        .where(Submission.file_key.is_not(None), Submission.file_bytes >= settings().retention_bytes)
        .where(Submission.created_at < clock.now() - timedelta(days=days))
        .where(or_(Submission.failure == "invalid", and_(late, Submission.status == "scored")))
    )
    for submission in db.session.scalars(expired).all():
        lock(submission.round.competition)
        is_expired = db.session.scalar(expired.where(Submission.id == submission.id))
        key = submission.file_key if is_expired and not submission.round.pending_scoring else None
        if key:
            submission.file_key = None
        db.session.commit()
        if key:
            storage().delete(key)
            log.info("submission=%d: its file was dropped after %g days", submission.id, days)


def keys_in_use(connection: Connection) -> set[str]:
    """Return the key of everything stored that a database refers to."""
    columns = (Submission.file_key, Scoring.bundle_key, Score.statistics_key, Writeup.code_key)
    keys = {key for column in columns for key in connection.scalars(select(column))}
    sources = select(Job.arguments).where(Job.kind.in_(("prepare", "correct")), Job.status != "done")
    keys.update(arguments["key"] for arguments in connection.scalars(sources))
    return {key for key in keys if key}


@contextmanager
def freeing_files() -> Iterator[None]:
    """Commit a block that deletes rows, then remove the files that only they referred to. A clone keeps its bundle."""
    before = keys_in_use(db.session.connection())
    yield
    unused = before - keys_in_use(db.session.connection())
    db.session.commit()
    for key in unused:
        storage().delete(key)


def orphans() -> list[str]:
    """List what was stored by a process that died before its commit.

    Only the operator deletes these, since to a server started on the wrong database every file would be one.
    """
    old = [key for key, stored in storage().listing() if stored < (clock.now() - GRACE).timestamp()]
    return sorted(set(old) - keys_in_use(db.session.connection()))
