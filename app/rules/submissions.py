"""Accepting submissions, and choosing finals."""

import filecmp
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from flask import Response
from sqlalchemy import select

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.models import Round, Submission, User
from caloarena.app.rules import jobs, quota, teams, text
from caloarena.app.rules.changes import lock
from caloarena.app.rules.errors import ConflictError, ForbiddenError, NotFoundError, RuleError
from caloarena.app.rules.viewers import may_inspect, team_of
from caloarena.app.storage import storage

LONGEST_NOTE = 500
LONGEST_KEY = 200

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Upload:
    """A complete file in the storage's `incoming` folder, and what its sender calls it."""

    path: Path
    name: str


class _RepeatedError(Exception):
    def __init__(self, first: Submission) -> None:
        self.first = first


def check_can_submit(user: User, round_: Round, *, key: str = "") -> None:
    """Refuse before an upload where the submission would be refused, to spare the wait."""
    if len(key) > LONGEST_KEY:
        raise RuleError(f"The idempotency key is longer than {LONGEST_KEY} characters.")
    try:
        _require_room(user, round_, clock.now())
    except RuleError:
        if _sent_under(key, user, round_) is None:  # a repeat needs no room
            raise


def _require_room(user: User, round_: Round, moment: datetime) -> None:
    team = teams.active_team(team_of(user, round_.competition))
    if not round_.has_opened and not team.is_benchmark:
        raise ForbiddenError("This round has not opened yet.")
    if round_.closes_at and moment >= round_.closes_at and not round_.competition.accepts_late:
        raise ForbiddenError("The deadline has passed, and this competition takes no late submissions.")
    quota.quota_of(team, user, moment).require_room()


def submit(user: User, round_: Round, upload: Upload, note: str = "", *, key: str = "") -> Submission:
    """Store the file, then commit the submission with its job. Its time is now, however long the rest takes.

    Sending a file again under the same idempotency `key` returns the first submission, and costs nothing.
    """
    received = clock.now()
    if first := _sent_under(key, user, round_):
        if first.file_key and not filecmp.cmp(storage().path(first.file_key), upload.path, shallow=False):
            raise ConflictError(f"This idempotency key was used for another file, in submission {first.id}.")
        return first
    try:
        with _stored(upload, round_, note, received) as submission:
            team = teams.locked_team(user, round_.competition)
            if first := _sent_under(key, user, round_):  # it was committed while this copy was being stored
                raise _RepeatedError(first)
            _require_room(user, round_, received)
            submission.team_id, submission.user_id, submission.idempotency_key = team.id, user.id, key or None
    except _RepeatedError as repeated:
        return repeated.first
    return submission


def _sent_under(key: str, user: User, round_: Round) -> Submission | None:
    if not key or (team := team_of(user, round_.competition)) is None:
        return None
    return db.session.scalar(select(Submission).filter_by(team_id=team.id, idempotency_key=key).limit(1))


def submit_benchmark(round_: Round, name: str, upload: Upload, note: str = "") -> Submission:
    """Put a reference solution on the board, outside every limit. The caller has checked the right to."""
    with _stored(upload, round_, note, clock.now()) as submission:
        lock(round_.competition)
        submission.team_id, submission.is_charged = teams.benchmark_team(round_.competition, name).id, False
    return submission


@contextmanager
def _stored(upload: Upload, round_: Round, note: str, received: datetime) -> Iterator[Submission]:
    submission = Submission(
        round_id=round_.id,
        file_name=text.file_name(upload.name),
        file_bytes=upload.path.stat().st_size,
        note=text.bounded(note, "The note", LONGEST_NOTE, required=False),
        created_at=received,
    )
    submission.file_key = key = storage().put(upload.path, "submissions")
    try:
        yield submission
        db.session.add(submission)
        db.session.flush()
        jobs.enqueue_scoring(round_.competition, submission)
        facts = submission.id, submission.team_id, submission.file_bytes
    except BaseException:
        db.session.rollback()
        storage().delete(key)
        raise
    db.session.commit()  # a commit that seems to fail may have gone through, so the file then stays
    log.info("submission=%d received: team=%d bytes=%d", *facts)


def get_submission(user: User, submission_id: int) -> Submission:
    """Find a submission of the user's team or, for its competition's organizers, of any team."""
    submission = db.session.get(Submission, submission_id)
    if submission is None or not may_inspect(user, submission.team):
        raise NotFoundError("Your team has no such submission.")
    return submission


def send_file(submission: Submission) -> Response:
    if submission.file_key is None:
        raise NotFoundError("This file is no longer kept.")
    return storage().send(submission.file_key, submission.file_name)


def set_note(user: User, submission: Submission, note: str) -> None:
    if team_of(user, submission.team.competition) is not submission.team:
        raise ForbiddenError("Only a team's members can change its notes.")
    submission.note = text.bounded(note, "The note", LONGEST_NOTE, required=False)
    db.session.commit()


def choose_finals(user: User, round_: Round, submission_ids: Collection[int]) -> None:
    """Replace the team's picks. Slots left empty take its best public scores."""
    competition = round_.competition
    team = teams.locked_team(user, competition)
    if round_.has_closed:
        raise ForbiddenError("The deadline for choosing final submissions has passed.")
    chosen = set(submission_ids)
    if len(chosen) > competition.final_count:
        raise RuleError(f"Choose at most {competition.final_count} final submissions.")
    own = db.session.scalars(select(Submission).where(Submission.team_id == team.id, Submission.round_id == round_.id))
    for submission in own:
        submission.is_final = submission.id in chosen and submission.status != "failed"
        if submission.is_final:
            chosen.remove(submission.id)
    if chosen:
        raise RuleError("A final submission must be your team's, in this round, and must not have failed.")
    jobs.refresh_boards(competition)
    db.session.commit()


def mark_failed(submission: Submission, failure: str, error: str) -> None:
    """End a submission without a score, and so without cost. The caller commits."""
    submission.status, submission.failure, submission.error = "failed", failure, error
    submission.is_charged = submission.is_final = False
