"""The leaderboard, which is polled far more than anything else."""

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.parameters import round_number
from caloarena.app.rules import boards
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("leaderboard", __name__)


@routes.get("/competitions/<slug>/leaderboard")
@access.onlooker
def show(viewer: Viewer) -> ResponseReturnValue:
    snapshot = boards.board_of(viewer.round(round_number()), request.args.get("split", "public"))
    headers = {"ETag": f'W/"{snapshot.revision}"', "Cache-Control": "private, no-cache", "Vary": "Accept-Encoding"}
    if request.if_none_match.contains_weak(snapshot.revision):
        return Response(status=304, headers=headers)
    if request.accept_encodings["gzip"]:
        return Response(snapshot.gzipped, headers=headers | {"Content-Encoding": "gzip"}, mimetype="application/json")
    return Response(snapshot.body, headers=headers, mimetype="application/json")
