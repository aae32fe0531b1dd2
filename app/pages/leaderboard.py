"""The leaderboard, on a page and on a projector."""

from typing import Any

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.pages.layout import render
from caloarena.app.parameters import round_number
from caloarena.app.rules import boards
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("leaderboard", __name__, url_prefix="/competitions/<slug>/leaderboard")


@routes.get("")
@access.onlooker
def show(viewer: Viewer) -> ResponseReturnValue:
    return _board_page(viewer, "competition/leaderboard.html")


@routes.get("/projector")
@access.onlooker
def projector(viewer: Viewer) -> ResponseReturnValue:
    return _board_page(viewer, "competition/projector.html")


def _board_page(viewer: Viewer, template: str) -> ResponseReturnValue:
    round_ = viewer.find_round(round_number())
    if round_ is None:
        return render(viewer, template, board=None, version="")
    split = request.args.get("split")
    snapshot = boards.board_of(round_, split) if split else boards.standing_board(round_)
    version = f"{snapshot.revision}-{round_.is_revealed}"
    if request.headers.get("X-Live-Version") == version:  # the page's script, asking whether anything changed
        return Response(status=204)
    board = snapshot.content
    sort = next((each for each in board["secondary_metrics"] if each["name"] == request.args.get("sort")), None)
    entries = _sorted_by(board["entries"], sort) if sort else board["entries"]
    return render(viewer, template, board=board, entries=entries, sort=sort, version=version, scale=_scale(board))


def _sorted_by(entries: list[dict[str, Any]], metric: dict[str, Any]) -> list[dict[str, Any]]:
    def badness(entry: dict[str, Any]) -> float:
        value: float | None = entry["metrics"][metric["name"]]
        if value is None:
            return float("inf")
        return {"higher": -value, "lower": value}.get(metric["better"], abs(value))

    return sorted(entries, key=badness)


def _scale(board: dict[str, Any]) -> tuple[float, float]:
    """Return the start and width of the axis for interval bars, which spans the top entries so that they differ."""
    ends = [end for entry in board["entries"][:15] for end in entry["interval"] or ()]
    return (min(ends), max(ends) - min(ends) or 1) if ends else (0, 1)
