"""The leaderboard, which is polled far more than anything else."""

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.parameters import round_number
from caloarena.app.rules import boards, viewers

routes = Blueprint("leaderboard", __name__)


@routes.get("/competitions/<slug>/leaderboard")
@access.anyone  # both ways to a board check who may see it
def show(slug: str) -> ResponseReturnValue:
    snapshot = None if request.query_string else boards.current_public_board(access.request_token(), slug)
    if snapshot is None:
        round_ = viewers.view(access.optional_user(), slug).round(round_number())
        snapshot = boards.board_of(round_, request.args.get("split", "public"))
    headers = {"ETag": f'W/"{snapshot.revision}"', "Cache-Control": "private, no-cache", "Vary": "Accept-Encoding"}
    if request.if_none_match.contains_weak(snapshot.revision):
        return Response(status=304, headers=headers)
    if request.accept_encodings["gzip"]:
        return Response(snapshot.gzipped, headers=headers | {"Content-Encoding": "gzip"}, mimetype="application/json")
    return Response(snapshot.body, headers=headers, mimetype="application/json")
