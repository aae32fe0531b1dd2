"""Ways into a competition: an invitation, the join page, or creating one."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import BooleanField, SelectField, StringField
from wtforms.validators import InputRequired

from caloarena.app import access
from caloarena.app.database import db
from caloarena.app.models import Competition, User
from caloarena.app.pages.forms import Form, refusals_shown_on
from caloarena.app.pages.navigation import done
from caloarena.app.rules import competitions, markdown_pages, organizing, teams, viewers
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("joining", __name__)


class JoinForm(Form):
    accept = BooleanField("I have read the rules and accept them", [InputRequired("Accept the rules to join.")])


class CreateForm(Form):
    title = StringField("Title", [InputRequired()])
    slug = StringField(
        "Slug", [InputRequired()], description="Its name in addresses and commands, such as school-2027."
    )
    original = SelectField("Start from", description="A clone keeps the settings, pages and data, and nothing else.")


@routes.route("/invite/<code>", methods=["GET", "POST"])
@access.anyone
def invitation(code: str) -> ResponseReturnValue:
    return _join_page(teams.valid_invite(code, access.optional_user()).competition, code)


@routes.route("/competitions/<slug>/join", methods=["GET", "POST"])
@access.onlooker
def join(viewer: Viewer) -> ResponseReturnValue:
    return _join_page(viewer.competition, None)


def _join_page(competition: Competition, invite_code: str | None) -> ResponseReturnValue:
    form, user = JoinForm(), access.optional_user()
    overview = url_for("competition.overview", slug=competition.slug)
    if user and viewers.team_of(user, competition):
        return redirect(overview)
    if form.validate_on_submit():
        teams.join(access.required_user(), competition.slug, invite_code)
        if competition.current_round is None:
            return done("You have joined. The data appears here when the competition opens.", overview)
        return done("You have joined. Get the data, and submit when you are ready.", overview)
    rules = markdown_pages.get_page(competition, "rules")
    return render_template("join.html", competition=competition, rules=rules, form=form, here=request.path)


@routes.route("/new", methods=["GET", "POST"])
@access.may_create
def create(user: User) -> ResponseReturnValue:
    form = CreateForm()
    own = competitions.managed_by(user)
    form.original.choices = [("", "Nothing"), *((each.slug, f"A clone of {each.title} ({each.slug})") for each in own)]
    if form.validate_on_submit():
        slug, title = form.slug.data or "", form.title.data or ""
        with refusals_shown_on(form):
            if form.original.data:
                organizing.clone(user, competitions.get_competition(user, form.original.data), slug, title)
            else:
                competitions.new_competition(user, slug, title)
                db.session.commit()
            return done("The competition is created, as a private draft.", url_for("manage.rounds.index", slug=slug))
    return render_template("create.html", form=form)
