"""The routes. Kaggle names the competition in the body, so each opens its own viewer."""

import io
import zipfile

from flask import Blueprint, Response, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.clock import iso
from caloarena.app.database import db
from caloarena.app.kaggle import messages, replies
from caloarena.app.kaggle.archives import zipped
from caloarena.app.kaggle.tickets import Ticket
from caloarena.app.links import public_link
from caloarena.app.models import User
from caloarena.app.parameters import json_body
from caloarena.app.rules import accounts, boards, competitions, exports, quota, results, submissions, viewers
from caloarena.app.rules.errors import NotFoundError, NotSignedInError, RuleError
from caloarena.app.rules.viewers import Viewer
from caloarena.app.storage import storage

kaggle = Blueprint("kaggle", __name__, url_prefix="/api/v1")
SERVICE = "/competitions.CompetitionApiService"


def _viewer(user: User, message: messages.Named) -> Viewer:
    return viewers.view(user, message.competition_name)


def _insider(user: User, message: messages.Named) -> Viewer:
    viewer = _viewer(user, message)
    viewer.require_insider()
    return viewer


@kaggle.post("/security.OAuthService/IntrospectToken")
@access.anyone
def introspect_token() -> ResponseReturnValue:
    try:
        return {"active": True, "username": accounts.user_of_token(json_body(messages.Token).token).name}
    except NotSignedInError:
        return {"active": False}


@kaggle.post(f"{SERVICE}/ListCompetitions")
@access.signed_in
def list_competitions(user: User) -> ResponseReturnValue:
    message = json_body(messages.Search)
    search = message.search.casefold()
    found = [
        viewers.view(user, each.slug)
        for each in viewers.visible_competitions(user)
        if search in f"{each.slug} {each.title}".casefold()
    ]
    entered_only = message.group.endswith("ENTERED")
    return message.reply("competitions", [replies.competition(each) for each in found if each.team or not entered_only])


@kaggle.post(f"{SERVICE}/ListDataFiles")
@access.signed_in
def list_files(user: User) -> ResponseReturnValue:
    message = json_body(messages.Listing)
    round_ = _insider(user, message).round()
    created = iso(round_.scoring.created_at)
    files = [
        {"name": file["name"], "totalBytes": file["bytes"], "creationDate": created, "description": file["description"]}
        for file in round_.manifest["files"]
    ]
    return message.reply("files", files)


# These two redirect to a path alone, so that the client stays on its host and keeps sending its token.
@kaggle.post(f"{SERVICE}/DownloadDataFile")
@access.signed_in
def download_file(user: User) -> ResponseReturnValue:
    message = json_body(messages.File)
    competitions.public_file_key(_insider(user, message).round(), message.file_name)
    return redirect(url_for("api.competitions.download", slug=message.competition_name, name=message.file_name))


@kaggle.post(f"{SERVICE}/DownloadDataFiles")
@access.signed_in
def download_files(user: User) -> ResponseReturnValue:
    return redirect(url_for(".archive", slug=_insider(user, json_body(messages.Named)).competition.slug))


@kaggle.get("/kaggle/archives/<slug>.zip")
@access.insider
def archive(viewer: Viewer) -> ResponseReturnValue:
    round_ = viewer.round()
    names = (file["name"] for file in round_.manifest["files"])
    paths = {name: storage().path(competitions.public_file_key(round_, name)) for name in names}
    return Response(zipped(paths), mimetype="application/zip", headers={"Cache-Control": "private"})


@kaggle.post(f"{SERVICE}/StartSubmissionUpload")
@access.signed_in
def start_upload(user: User) -> ResponseReturnValue:
    message = json_body(messages.StartUpload)
    viewer = _viewer(user, message)
    submissions.check_can_submit(user, round_ := viewer.round())
    signed = Ticket.reserve(user, round_, message.file_name, message.content_length).signed()
    return {"token": signed, "createUrl": public_link(url_for(".upload", ticket=signed))}


@kaggle.put("/kaggle/uploads/<ticket>")
@access.anyone  # the client sends no token here: the signed ticket admits it
def upload(ticket: str) -> ResponseReturnValue:
    verified = Ticket.verify(ticket)
    request.max_content_length = verified.size + 1  # under gunicorn, a read at the limit itself is refused
    db.session.rollback()  # hands the connection back, since receiving can take minutes
    verified.receive(request.stream)
    return {}


@kaggle.post(f"{SERVICE}/CreateSubmission")
@access.signed_in
def create_submission(user: User) -> ResponseReturnValue:
    message = json_body(messages.CreateSubmission)
    viewer = _viewer(user, message)
    if message.sandbox:
        raise RuleError("There are no sandbox submissions here: every submission counts.")
    ticket = Ticket.verify(message.blob_file_tokens)
    if (ticket.user_id, ticket.competition_id) != (user.id, viewer.competition.id):
        raise NotFoundError("This upload was started by another user, or for another competition.")
    with ticket.claim() as file:
        created = submissions.submit(user, viewer.round(ticket.round_number), file, message.submission_description)
    return {"message": f"Successfully submitted to {viewer.competition.title}", "ref": created.id}


@kaggle.post(f"{SERVICE}/GetSubmissionLimits")
@access.signed_in
def submission_limits(user: User) -> ResponseReturnValue:
    team = _viewer(user, json_body(messages.Named)).own_team()
    today = quota.quota_of(team, user)
    return {"numToday": today.used, "numTotal": quota.used_in_all(team), "numAllowedNow": today.left}


@kaggle.post(f"{SERVICE}/GetSubmission")
@access.signed_in
def get_submission(user: User) -> ResponseReturnValue:
    return replies.submission(results.result_of(submissions.get_submission(user, json_body(messages.Reference).ref)))


@kaggle.post(f"{SERVICE}/ListSubmissions")
@access.signed_in
def list_submissions(user: User) -> ResponseReturnValue:
    message = json_body(messages.Listing)
    viewer = _viewer(user, message)
    own = results.results_of(viewer.round(), viewer.own_team())
    if message.group.endswith("SUCCESSFUL"):
        own = [result for result in own if result.public_score is not None]
    elif message.group.endswith("SELECTED"):
        own = [result for result in own if result.submission.is_final]
    return message.reply("submissions", [replies.submission(result) for result in own])


@kaggle.post(f"{SERVICE}/GetLeaderboard")
@access.signed_in
def get_leaderboard(user: User) -> ResponseReturnValue:
    message = json_body(messages.Listing)
    round_ = _viewer(user, message).round()
    split = "public" if message.override_public else results.visible_splits(round_)[-1]
    entries = boards.board_of(round_, split).content["entries"]
    return message.reply("submissions", [replies.board_entry(entry) for entry in entries])


@kaggle.post(f"{SERVICE}/DownloadLeaderboard")
@access.signed_in
def download_leaderboard(user: User) -> ResponseReturnValue:
    viewer = _viewer(user, json_body(messages.Named))
    round_, slug = viewer.round(), viewer.competition.slug
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as folder:
        for split in results.visible_splits(round_):
            records = [replies.board_record(entry) for entry in boards.board_of(round_, split).content["entries"]]
            folder.writestr(f"{slug}-{split}leaderboard.csv", exports.to_csv(records))
    content.seek(0)
    return send_file(content, as_attachment=True, download_name=f"{slug}.zip")
