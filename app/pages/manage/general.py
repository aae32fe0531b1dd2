"""Settings, deletion, Markdown pages, the preview and the audit log."""

import re

from flask import Blueprint, request, session, url_for
from flask.typing import ResponseReturnValue
from wtforms import BooleanField, IntegerField, StringField, TextAreaField
from wtforms.validators import InputRequired, NumberRange

from caloarena.app import access
from caloarena.app.pages.forms import Form, MomentField, edits, refusals_shown_on
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.rules import changes, deletion, markdown_pages, organizing
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("general", __name__)


def _number(name: str, label: str, hint: str = "") -> IntegerField:
    return IntegerField(label, [InputRequired(), NumberRange(*organizing.NUMBER_RANGES[name])], description=hint)


class SettingsForm(Form):
    title = StringField("Title", [InputRequired()])
    slug = StringField("Slug", description="Its name in addresses and commands. Invitation links outlast a change.")
    is_open = BooleanField("Open to everybody, without an invitation")
    daily_limit = _number("daily_limit", "Submissions per team and day", "The day starts at 00:00 UTC.")
    team_size = _number("team_size", "Most members in a team")
    final_count = _number("final_count", "Final submissions per team")
    merge_deadline = MomentField(
        "Merge deadline",
        description="If empty, teams can change until a round closes. A later merge changes that round's boards too.",
    )
    accepts_late = BooleanField("Score late submissions, without ranking them")


class PageForm(Form):
    title = StringField("Title", [InputRequired()])
    body = TextAreaField(
        "Text", description="Markdown, with tables but no formulas. HTML is shown as text.", render_kw={"rows": 22}
    )


@routes.route("", methods=["GET", "POST"])
@access.organizer
def settings(viewer: Viewer) -> ResponseReturnValue:
    form = SettingsForm(obj=viewer.competition)
    if form.validate_on_submit():
        with refusals_shown_on(form):
            organizing.change_settings(viewer.account, viewer.competition, edits(form))
            return done("The settings are saved.", link(viewer, ".settings"))
    submitted = deletion.participants_submissions(viewer.competition)
    return render(viewer, "manage/settings.html", form=form, submitted=submitted)


@routes.post("/delete")
@access.organizer
def delete(viewer: Viewer) -> ResponseReturnValue:
    deletion.delete_competition(viewer.account, viewer.competition, request.form["confirmation"])
    return done("The competition is deleted.", url_for("site.index"))


@routes.route("/pages", methods=["GET", "POST"])
@access.organizer
def pages(viewer: Viewer) -> ResponseReturnValue:
    typed = request.args.get("name", "overview").strip()  # a page's name, or the title of a new one
    name = re.sub(r"[^a-z0-9_-]+", "-", typed.lower()).lstrip("-_")[:60] or "page"
    page = next((page for page in viewer.competition.pages if page.slug == name), None)
    form = PageForm(obj=page, title=typed)
    if form.validate_on_submit() and "preview" not in request.form:
        with refusals_shown_on(form):
            markdown_pages.save_page(viewer.account, viewer.competition, name, form.title.data, form.body.data or "")
            return done("The page is saved.", link(viewer, ".pages", name=name))
    removable = page is not None and name not in markdown_pages.FIXED_PAGES
    return render(viewer, "manage/pages.html", form=form, name=name, removable=removable)


@routes.post("/pages/<name>/delete")
@access.organizer
def delete_page(viewer: Viewer, name: str) -> ResponseReturnValue:
    markdown_pages.delete_page(viewer.account, viewer.competition, name)
    return done("The page is deleted.", link(viewer, ".pages"))


@routes.post("/preview")
@access.organizer
def preview(viewer: Viewer) -> ResponseReturnValue:
    """Start or end seeing the competition as a participant does."""
    if session.pop("preview", None) == viewer.competition.slug:
        return done("", link(viewer, ".settings"))
    session["preview"] = viewer.competition.slug
    return done("", link(viewer, "competition.overview"))


@routes.get("/audit")
@access.organizer
def audit(viewer: Viewer) -> ResponseReturnValue:
    return render(viewer, "manage/audit.html", entries=changes.audit_log(viewer.competition))
