"""Figures about the whole round, and exports."""

from io import BytesIO

from flask import Blueprint, send_file
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.parameters import round_number
from caloarena.app.rules import analysis, exports
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("results", __name__, url_prefix="/results")


@routes.get("")
@access.organizer
def index(viewer: Viewer) -> ResponseReturnValue:
    round_ = viewer.round(round_number())
    figures, job = analysis.figures_of(round_), analysis.latest_comparison(round_)
    return render(viewer, "manage/results.html", figures=figures, job=job, exports=exports.available(round_))


@routes.post("/compare")
@access.organizer
def compare(viewer: Viewer) -> ResponseReturnValue:
    analysis.request_comparison(viewer.account, viewer.round(round_number()))
    return done("A worker is comparing the solutions.", link(viewer, ".index"))


@routes.get("/<name>")
@access.organizer
def export(viewer: Viewer, name: str) -> ResponseReturnValue:
    round_ = viewer.round(round_number())
    content = BytesIO(exports.export(viewer.account, round_, name))
    return send_file(content, as_attachment=True, download_name=f"{viewer.competition.slug}-{round_.number}-{name}")
