"""Submitting, a team's history, and each submission's report."""

import secrets

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.models import User
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.parameters import round_number
from caloarena.app.rules import jobs, quota, results, submissions, text, viewers, writeups
from caloarena.app.rules.errors import ConflictError, RuleError
from caloarena.app.rules.viewers import Viewer
from caloarena.app.storage import storage
from caloarena.app.uploads import required_upload, uploads
from caloarena.scorer.task import get_task

routes = Blueprint("submissions", __name__)


@routes.get("/competitions/<slug>/submissions")
@access.insider
def index(viewer: Viewer) -> ResponseReturnValue:
    round_, team = viewer.find_round(round_number()), viewer.team
    if round_ is None or team is None:
        why = "This competition has not opened yet." if round_ is None else "Join this competition to submit."
        return render(viewer, "competition/submissions.html", results=[], refusal=why)
    try:
        if not viewer.has_stand_in:
            submissions.check_can_submit(viewer.account, round_)
        refusal = None
    except RuleError as error:
        refusal = str(error)
    return render(
        viewer,
        "competition/submissions.html",
        results=results.results_of(round_, team),
        quota=quota.quota_of(team, viewer.user),
        refusal=refusal,
        idempotency_key=secrets.token_hex(16),
    )


@routes.post("/competitions/<slug>/submissions")
@access.participant
@access.takes_upload()
def create(viewer: Viewer) -> ResponseReturnValue:
    round_, upload, note = viewer.round(round_number()), required_upload(), request.form.get("note", "")
    key = text.line(request.form.get("key", ""), "The form's key", submissions.LONGEST_KEY, required=False)
    try:
        submissions.submit(viewer.account, round_, upload, note, key=key)
    except ConflictError:  # a form that the back button brought up again, now with another file
        submissions.submit(viewer.account, round_, upload, note)
    return done("Your file is uploaded. Its score will appear below.", link(viewer, ".index"))


@routes.get("/competitions/<slug>/finals")
@access.participant
def finals(viewer: Viewer) -> ResponseReturnValue:
    team = viewer.own_team()
    own = results.results_of(viewer.round(round_number()), team)
    eligible = [each for each in own if each.submission.status != "failed" and not each.submission.is_late]
    return render(
        viewer,
        "competition/finals.html",
        results=eligible,
        writeups=writeups.writeups_of(team),
        code_limit=writeups.MAX_CODE_BYTES,
    )


@routes.post("/competitions/<slug>/finals")
@access.participant
def choose_finals(viewer: Viewer) -> ResponseReturnValue:
    submissions.choose_finals(viewer.account, viewer.round(round_number()), request.form.getlist("final", int))
    return done("Your final submissions are saved.", link(viewer, ".finals"))


@routes.post("/competitions/<slug>/writeup")
@access.participant
@access.takes_upload(writeups.MAX_CODE_BYTES)
def save_writeup(viewer: Viewer) -> ResponseReturnValue:
    writeups.save_writeup(viewer.account, viewer.competition, request.form["text"], next(iter(uploads("code")), None))
    return done("Your write-up is saved.", link(viewer, ".finals"))


@routes.get("/writeups/<int:writeup_id>/code")
@access.signed_in
def download_code(user: User, writeup_id: int) -> ResponseReturnValue:
    return storage().send(*writeups.code_of(user, writeup_id))


@routes.get("/submissions/<int:submission_id>")
@access.signed_in
def show(user: User, submission_id: int) -> ResponseReturnValue:
    submission = submissions.get_submission(user, submission_id)
    result, round_ = results.result_of(submission), submission.round
    is_waiting = submission.is_pending or jobs.has_unfinished("report", submission)  # asked before the report is read
    return render(
        viewers.view(user, round_.competition.slug),
        "competition/submission.html",
        round=round_,
        result=result,
        waiting=is_waiting,
        metrics=get_task(round_.task).metrics,
        summary=results.summary_of(result),
        report=results.report_of(result),
        earlier=results.earlier_results(submission),
    )


@routes.get("/submissions/<int:submission_id>/file")
@access.signed_in
def download(user: User, submission_id: int) -> ResponseReturnValue:
    return submissions.send_file(submissions.get_submission(user, submission_id))


@routes.post("/submissions/<int:submission_id>/note")
@access.signed_in
def set_note(user: User, submission_id: int) -> ResponseReturnValue:
    submissions.set_note(user, submissions.get_submission(user, submission_id), request.form["note"])
    return done("The note is saved.")
