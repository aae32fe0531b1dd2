"""The leaderboard, on a page and on a projector."""

from typing import Any

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.pages.layout import link, render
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
    def here(endpoint: str = "", **changes: str | None) -> str:
        """Link to this board, with the reader's other choices kept."""
        chosen = {name: request.args.get(name) for name in ("split", "sort", "benchmarks")}
        return link(viewer, endpoint or str(request.endpoint), **chosen | changes)

    round_ = viewer.find_round(round_number())
    if round_ is None:
        return render(viewer, template, board=None, version="", here=here)
    split = request.args.get("split")
    snapshot = boards.board_of(round_, split) if split else boards.standing_board(round_)
    version = f"{snapshot.revision}-{round_.is_revealed}"
    if request.headers.get("X-Live-Version") == version:  # the page's script, asking whether anything changed
        return Response(status=204)
    board = snapshot.content
    sort = next((each for each in board["secondary_metrics"] if each["name"] == request.args.get("sort")), None)
    hides_benchmarks = request.args.get("benchmarks") == "hide"
    entries = [entry for entry in board["entries"] if not (hides_benchmarks and entry["benchmark"])]
    shown = {"entries": _sorted_by(entries, sort) if sort else entries, "scale": _scale(entries), "sort": sort}
    return render(viewer, template, board=board, version=version, here=here, **shown)


def _sorted_by(entries: list[dict[str, Any]], metric: dict[str, Any]) -> list[dict[str, Any]]:
    def badness(entry: dict[str, Any]) -> float:
        value: float | None = entry["metrics"][metric["name"]]
        if value is None:
            return float("inf")
        return {"higher": -value, "lower": value}.get(metric["better"], abs(value))

    return sorted(entries, key=badness)


def _scale(entries: list[dict[str, Any]]) -> tuple[float, float]:
    """Return the start and width of the axis for interval bars, which spans the top entries so that they differ."""
    ends = [end for entry in entries[:20] for end in entry["interval"] or ()]
    return (min(ends), max(ends) - min(ends) or 1) if ends else (0, 1)
