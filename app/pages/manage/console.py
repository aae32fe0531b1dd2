"""The scoring console, and benchmarks."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.parameters import round_number
from caloarena.app.rules import benchmarks, console
from caloarena.app.rules.viewers import Viewer
from caloarena.app.uploads import required_upload

routes = Blueprint("console", __name__)


@routes.get("/console")
@access.organizer
def index(viewer: Viewer) -> ResponseReturnValue:
    return render(viewer, "manage/console.html", overview=console.overview(viewer.competition))


@routes.post("/jobs/<int:job_id>/retry")
@access.organizer
def retry(viewer: Viewer, job_id: int) -> ResponseReturnValue:
    console.retry(viewer.account, viewer.competition, job_id)
    return done("The job is queued again.")


@routes.post("/jobs/<int:job_id>/cancel")
@access.organizer
def cancel(viewer: Viewer, job_id: int) -> ResponseReturnValue:
    console.cancel(viewer.account, viewer.competition, job_id)
    return done("The job is cancelled.")


@routes.post("/baselines")
@access.organizer
def run_baselines(viewer: Viewer) -> ResponseReturnValue:
    benchmarks.run_baselines(viewer.account, viewer.round(round_number()))
    return done("The baselines are queued. Each joins the board when it has run.", link(viewer, ".index"))


@routes.post("/benchmarks")
@access.organizer
@access.takes_upload()
def add_benchmark(viewer: Viewer) -> ResponseReturnValue:
    benchmarks.add_benchmark(viewer.account, viewer.round(round_number()), request.form["name"], required_upload())
    return done("The benchmark is queued for scoring.", link(viewer, ".index"))
