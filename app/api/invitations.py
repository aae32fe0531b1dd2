"""What an invitation leads to, so that a private competition's rules can be read before they are accepted."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.models import User
from caloarena.app.rules import markdown_pages, teams

routes = Blueprint("invitations", __name__)


@routes.get("/invitations/<code>")
@access.signed_in
def show(user: User, code: str) -> ResponseReturnValue:
    competition = teams.valid_invite(code, user).competition
    rules = markdown_pages.get_page(competition, "rules").body
    return {"slug": competition.slug, "title": competition.title, "rules": rules}
