"""A competition's texts and data."""

from functools import lru_cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.pages.layout import render
from caloarena.app.parameters import round_number
from caloarena.app.rules import competitions, markdown_pages
from caloarena.app.rules.viewers import Viewer
from caloarena.app.storage import storage
from caloarena.data.preparer import get_preparer

routes = Blueprint("competition", __name__, url_prefix="/competitions/<slug>")


@routes.get("", defaults={"name": "overview"})
@routes.get("/pages/<name>")
@access.onlooker
def overview(viewer: Viewer, name: str) -> ResponseReturnValue:
    return render(viewer, "competition/overview.html", page=markdown_pages.get_page(viewer.competition, name))


@routes.get("/client")
@access.onlooker
def client(viewer: Viewer) -> ResponseReturnValue:
    return render(viewer, "competition/client.html", has_notebook=_notebook(viewer) is not None)


@routes.get("/starter.ipynb")
@access.onlooker
def notebook(viewer: Viewer) -> ResponseReturnValue:
    """Send the task's starter notebook, set to this competition."""
    source = _notebook(viewer) or abort(404)
    assignment = r"SLUG = \"{}\""  # as it stands in the notebook's JSON
    text = source.read_text(encoding="utf-8").replace(
        assignment.format(source.name.removesuffix(".ipynb")), assignment.format(viewer.competition.slug)
    )
    return Response(text, mimetype="application/x-ipynb+json", headers={"Content-Disposition": "attachment"})


def _notebook(viewer: Viewer) -> Traversable | None:
    round_ = viewer.find_round(round_number())
    path = round_ and files("caloarena.templates") / "notebooks" / f"{round_.task}.ipynb"
    return path if path and path.is_file() else None


@routes.get("/data")
@access.onlooker
def data(viewer: Viewer) -> ResponseReturnValue:
    return render(viewer, "competition/data.html")


@routes.get("/data/<name>")
@access.insider
def download(viewer: Viewer, name: str) -> ResponseReturnValue:
    return storage().send(competitions.public_file_key(viewer.round(round_number()), name), name)


@routes.get("/events")
@access.insider
def events(viewer: Viewer) -> ResponseReturnValue:
    index = request.args.get("index", 0, int) % 1_000_000
    event = _training_event(viewer.round(round_number()).scoring.bundle_key, index)
    return render(viewer, "competition/events.html", event=event, index=index)


@lru_cache(maxsize=32)
def _training_event(bundle_key: str, index: int) -> dict[str, Any] | None:
    bundle = competitions.stored_bundle(bundle_key, training=False)
    event = get_preparer(bundle.manifest.task).training_event(bundle, index)
    return vars(event) if event else None
