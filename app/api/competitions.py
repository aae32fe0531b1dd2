"""Competitions and their files."""

from flask import Blueprint
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from caloarena.app import access, replies
from caloarena.app.models import User
from caloarena.app.parameters import json_body, round_number
from caloarena.app.rules import competitions, teams, viewers
from caloarena.app.rules.viewers import Viewer
from caloarena.app.storage import storage

routes = Blueprint("competitions", __name__, url_prefix="/competitions")


class Joining(BaseModel):
    invite: str | None = None


@routes.get("")
@access.anyone
def index() -> ResponseReturnValue:
    user = access.optional_user()
    joined = viewers.joined_ids(user)
    visible = viewers.visible_competitions(user)
    return {"competitions": [replies.competition_summary(each, joined=each.id in joined) for each in visible]}


@routes.get("/<slug>")
@access.onlooker
def show(viewer: Viewer) -> ResponseReturnValue:
    return replies.competition_detail(viewer)


@routes.post("/<slug>/join")
@access.signed_in
def join(user: User, slug: str) -> ResponseReturnValue:
    return {"team": replies.own_team(teams.join(user, slug, json_body(Joining).invite), user)}


@routes.get("/<slug>/files")
@access.insider
def files(viewer: Viewer) -> ResponseReturnValue:
    return {"files": viewer.round(round_number()).manifest["files"]}


@routes.get("/<slug>/files/<name>")
@access.insider
def download(viewer: Viewer, name: str) -> ResponseReturnValue:
    return storage().send(competitions.public_file_key(viewer.round(round_number()), name), name)
