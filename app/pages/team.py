"""One's own team."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.rules import teams
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("team", __name__, url_prefix="/competitions/<slug>/team")


@routes.get("")
@access.participant
def show(viewer: Viewer) -> ResponseReturnValue:
    return render(viewer, "competition/team.html", team=viewer.team, fixed=teams.teams_are_fixed(viewer.competition))


@routes.post("/name")
@access.participant
def rename(viewer: Viewer) -> ResponseReturnValue:
    teams.rename(viewer.account, viewer.competition, request.form["name"])
    return done("Your team is renamed.", link(viewer, ".show"))


@routes.post("/code")
@access.participant
def renew_code(viewer: Viewer) -> ResponseReturnValue:
    teams.renew_join_code(viewer.account, viewer.competition)
    return done("Your team has a new join code. The old one no longer works.", link(viewer, ".show"))


@routes.post("/merge")
@access.participant
def merge(viewer: Viewer) -> ResponseReturnValue:
    host = teams.merge(viewer.account, viewer.competition, request.form["code"])
    return done(f"You are now in {host.name}.", link(viewer, ".show"))


@routes.post("/leave")
@access.participant
def leave(viewer: Viewer) -> ResponseReturnValue:
    teams.leave(viewer.account, viewer.competition)
    return done("You are now a team of one.", link(viewer, ".show"))
