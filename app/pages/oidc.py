"""Sign in through an institute's OpenID Connect provider."""

import logging
from functools import cache
from typing import Any

from flask import Blueprint, abort, current_app, request, session, url_for
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.links import public_link
from caloarena.app.pages.accounts import enter
from caloarena.app.rules import accounts
from caloarena.app.rules.errors import ForbiddenError
from caloarena.app.settings import settings

routes = Blueprint("oidc", __name__, url_prefix="/sign-in/institute")

log = logging.getLogger(__name__)


@cache
def _client_for(issuer: str, client_id: str, secret: str) -> Any:
    from authlib.integrations.flask_client import OAuth

    return OAuth(current_app).register(
        "institute",
        client_id=client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid profile", "code_challenge_method": "S256", "default_timeout": 15},
    )


def _ask_provider(step: str, *arguments: str) -> Any:
    config = settings()
    if not config.oidc_issuer:
        abort(404)
    client = _client_for(config.oidc_issuer, config.oidc_client_id, config.oidc_client_secret)
    try:
        return getattr(client, step)(*arguments)
    except Exception as error:  # a refusal, a forged reply and an outage each raise another library's error
        log.warning("OpenID Connect sign-in failed: %r", error)
        raise ForbiddenError(f"Signing in through {config.oidc_name} failed. Try again.") from error


@routes.get("")
@access.anyone
def start() -> ResponseReturnValue:
    session["next"] = request.args.get("next")
    answer: ResponseReturnValue = _ask_provider("authorize_redirect", public_link(url_for(".finish")))
    return answer


@routes.get("/callback")
@access.anyone
def finish() -> ResponseReturnValue:
    claims = _ask_provider("authorize_access_token").get("userinfo")
    if not claims:
        raise ForbiddenError(f"{settings().oidc_name} did not say who you are.")
    name = claims.get("preferred_username") or claims.get("name") or ""
    return enter(accounts.user_of_identity(f"{claims['iss']} {claims['sub']}", name), session.get("next"))
