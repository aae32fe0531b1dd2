"""The front page, and the list of all pages."""

from flask import Blueprint, Flask, render_template
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.pages import (
    accounts,
    assets,
    competition,
    discussion,
    joining,
    leaderboard,
    oidc,
    submissions,
    team,
)
from caloarena.app.pages.filters import FILTERS
from caloarena.app.pages.manage import console, general, people, results, rounds
from caloarena.app.rules import viewers
from caloarena.app.settings import settings

routes = Blueprint("site", __name__)


def register_pages(app: Flask) -> None:
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(FILTERS)
    app.add_template_global(settings)
    app.register_blueprint(routes)
    for module in (accounts, assets, competition, discussion, joining, leaderboard, oidc, submissions, team):
        app.register_blueprint(module.routes)
    manage = Blueprint("manage", __name__, url_prefix="/competitions/<slug>/manage")
    for module in (console, general, people, results, rounds):
        manage.register_blueprint(module.routes)
    app.register_blueprint(manage)


@routes.get("/")
@access.anyone
def index() -> ResponseReturnValue:
    user = access.optional_user()
    return render_template(
        "index.html", competitions=viewers.visible_competitions(user), joined=viewers.joined_ids(user)
    )
