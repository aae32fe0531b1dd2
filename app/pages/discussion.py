"""Announcements and the discussion board."""

from flask import Blueprint
from flask.typing import ResponseReturnValue
from wtforms import BooleanField, StringField, TextAreaField
from wtforms.validators import InputRequired, Length

from caloarena.app import access
from caloarena.app.pages.forms import Form, refusals_shown_on
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.rules import discussion
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("discussion", __name__, url_prefix="/competitions/<slug>/discussion")


class ReplyForm(Form):
    body = TextAreaField(
        "Message", [InputRequired(), Length(max=discussion.LONGEST_BODY)], description="Markdown works."
    )


class TopicForm(ReplyForm):
    title = StringField("Title", [InputRequired(), Length(max=discussion.LONGEST_TITLE)])
    announce = BooleanField("Announce it: the newest announcement stands at the top of every page")


@routes.route("", methods=["GET", "POST"])
@access.insider
def index(viewer: Viewer) -> ResponseReturnValue:
    form = TopicForm()
    if form.validate_on_submit():
        with refusals_shown_on(form):
            publish = discussion.announce if form.announce.data else discussion.start_topic
            post = publish(viewer.account, viewer.competition, form.title.data or "", form.body.data or "")
            return done("", link(viewer, ".topic", post_id=post.id))
    return render(viewer, "competition/discussion.html", topics=discussion.topics(viewer.competition), form=form)


@routes.route("/<int:post_id>", methods=["GET", "POST"])
@access.insider
def topic(viewer: Viewer, post_id: int) -> ResponseReturnValue:
    first, form = discussion.get_topic(viewer.competition, post_id), ReplyForm()
    if form.validate_on_submit():
        with refusals_shown_on(form):
            reply = discussion.reply(viewer.account, viewer.competition, first, form.body.data or "")
            return done("", link(viewer, ".topic", post_id=first.id, _anchor=f"post-{reply.id}"))
    posts = [first, *discussion.replies_to(viewer.competition, first)]
    return render(viewer, "competition/topic.html", posts=posts, form=form)


@routes.post("/<int:post_id>/remove")
@access.insider
def remove(viewer: Viewer, post_id: int) -> ResponseReturnValue:
    post = discussion.get_post(viewer.competition, post_id)
    discussion.remove(viewer.account, viewer.competition, post)
    back = link(viewer, ".topic", post_id=post.topic_id) if post.topic_id else link(viewer, ".index")
    return done("The post is removed.", back)
