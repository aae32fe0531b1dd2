"""Submitting, and following a submission."""

from flask import Blueprint, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from caloarena.app import access, replies
from caloarena.app.models import User
from caloarena.app.parameters import json_body, round_number
from caloarena.app.rules import results, submissions
from caloarena.app.rules.viewers import Viewer
from caloarena.app.uploads import required_upload

routes = Blueprint("submissions", __name__)


class Finals(BaseModel):
    ids: list[int]


@routes.post("/competitions/<slug>/submissions")
@access.participant
@access.takes_upload()
def create(viewer: Viewer) -> ResponseReturnValue:
    round_, key = viewer.round(round_number()), request.headers.get("Idempotency-Key", "")
    submissions.check_can_submit(viewer.account, round_, key=key)
    submission = submissions.submit(viewer.account, round_, required_upload(), request.form.get("note", ""), key=key)
    return {"id": submission.id}, 202, {"Location": url_for(".show", submission_id=submission.id)}


@routes.get("/competitions/<slug>/submissions")
@access.participant
def index(viewer: Viewer) -> ResponseReturnValue:
    own = results.results_of(viewer.round(round_number()), viewer.own_team())
    return {"submissions": [replies.submission(result) for result in own]}


@routes.put("/competitions/<slug>/finals")
@access.participant
def choose_finals(viewer: Viewer) -> ResponseReturnValue:
    ids = json_body(Finals).ids
    submissions.choose_finals(viewer.account, viewer.round(round_number()), ids)
    return {"ids": sorted(set(ids))}


@routes.get("/submissions/<int:submission_id>")
@access.signed_in
def show(user: User, submission_id: int) -> ResponseReturnValue:
    result = results.result_of(submissions.get_submission(user, submission_id))
    return replies.submission(result) | {"metrics": results.summary_of(result)}


@routes.get("/submissions/<int:submission_id>/report")
@access.signed_in
def report(user: User, submission_id: int) -> ResponseReturnValue:
    return {"report": results.report_of(results.result_of(submissions.get_submission(user, submission_id)))}


@routes.get("/submissions/<int:submission_id>/file")
@access.signed_in
def download(user: User, submission_id: int) -> ResponseReturnValue:
    return submissions.send_file(submissions.get_submission(user, submission_id))
