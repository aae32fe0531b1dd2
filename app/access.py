"""Access decorators. Every route carries exactly one, and the application refuses to start otherwise.

Routes under /api know their user by a bearer token and never by a cookie; all others check the CSRF token.
The decorators for a competition's routes replace the URL's `slug` with the argument `viewer`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

from flask import Flask, request, session
from flask.typing import ResponseReturnValue
from flask_login import current_user
from flask_wtf import CSRFProtect

from caloarena.app.models import User
from caloarena.app.rules import accounts, viewers
from caloarena.app.rules.changes import require_organizer
from caloarena.app.rules.errors import ForbiddenError, NotSignedInError
from caloarena.app.settings import settings

View: TypeAlias = Callable[..., ResponseReturnValue]
Arguments: TypeAlias = dict[str, Any]

csrf = CSRFProtect()


def is_api_request() -> bool:
    return request.path.startswith("/api/")


def request_token() -> str | None:
    """Return the API token, which Kaggle's client may send as a Basic password."""
    credentials = request.authorization
    return None if credentials is None else credentials.token or credentials.password


def optional_user() -> User | None:
    if is_api_request():
        token = request_token()
        return accounts.user_of_token(token) if token else None
    return current_user._get_current_object() if current_user.is_authenticated else None


def required_user() -> User:
    if (user := optional_user()) is None:
        hint = "Send the header 'Authorization: Bearer TOKEN'." if is_api_request() else "Sign in to continue."
        raise NotSignedInError(hint)
    return user


def _rule(admit: Callable[[Arguments], Arguments]) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(**arguments: Any) -> ResponseReturnValue:
            arguments = admit(arguments)
            # Only now may the body be large, and only now is it read.
            if upload_limit := vars(view).get("upload_limit"):
                request.max_content_length = upload_limit()
            if not is_api_request():
                csrf.protect()
            return view(**arguments)

        vars(guarded)["access_rule"] = admit.__name__
        return guarded

    return decorate


def takes_upload(most_bytes: int | None = None) -> Callable[[View], View]:
    """Let a view's requests be as large as this, by default the upload limit. It goes below the access decorator."""

    def decorate(view: View) -> View:
        vars(view)["upload_limit"] = lambda: most_bytes or settings().max_upload_bytes
        return view

    return decorate


def _with_viewer(user: User | None, arguments: Arguments) -> Arguments:
    slug = arguments.pop("slug")
    preview = not is_api_request() and session.get("preview") == slug
    return arguments | {"viewer": viewers.view(user, slug, preview=preview)}


@_rule
def anyone(arguments: Arguments) -> Arguments:
    return arguments


@_rule
def signed_in(arguments: Arguments) -> Arguments:
    return arguments | {"user": required_user()}


@_rule
def may_create(arguments: Arguments) -> Arguments:
    if not (user := required_user()).is_organizer:
        raise ForbiddenError("Your account may not create competitions. Ask the server's operator.")
    return arguments | {"user": user}


@_rule
def onlooker(arguments: Arguments) -> Arguments:
    """Admit everybody to an open competition, and participants and organizers to a private one."""
    return _with_viewer(optional_user(), arguments)


@_rule
def insider(arguments: Arguments) -> Arguments:
    """Admit participants and organizers."""
    arguments = _with_viewer(required_user(), arguments)
    arguments["viewer"].require_insider()
    return arguments


@_rule
def participant(arguments: Arguments) -> Arguments:
    arguments = _with_viewer(required_user(), arguments)
    arguments["viewer"].own_team()
    if request.method == "POST" and arguments["viewer"].has_stand_in:
        raise ForbiddenError("A preview changes nothing. To try this, end it and choose Join unranked.")
    return arguments


@_rule
def organizer(arguments: Arguments) -> Arguments:
    viewer = viewers.view(required_user(), arguments.pop("slug"))
    require_organizer(viewer.account, viewer.competition)
    return arguments | {"viewer": viewer}


def check_every_route_has_a_rule(app: Flask) -> None:
    if unguarded := [name for name, view in app.view_functions.items() if not hasattr(view, "access_rule")]:
        raise RuntimeError(f"These routes have no access decorator: {', '.join(unguarded)}")
