"""Make an application answer requests: its pages, API, sessions and headers."""

from datetime import timedelta

from flask import Flask, Response
from flask_login import LoginManager
from werkzeug.routing import IntegerConverter

from caloarena.app import access, errors, monitoring
from caloarena.app.api.blueprint import api
from caloarena.app.kaggle.blueprint import kaggle
from caloarena.app.pages.site import register_pages
from caloarena.app.proxy import behind_proxies
from caloarena.app.rules.accounts import user_of_session
from caloarena.app.settings import Settings
from caloarena.app.uploads import DiskRequest

# Plotly writes inline styles. No script may come from a page's own text.
CONTENT_POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
)


class _RowNumber(IntegerConverter):
    regex = r"[0-9]{1,9}"  # a longer number would overflow a database column


def with_routes(app: Flask) -> Flask:
    config: Settings = app.extensions["settings"]
    app.request_class = DiskRequest
    app.url_map.converters["int"] = _RowNumber
    app.config.update(
        SECRET_KEY=config.signing_key,
        MAX_CONTENT_LENGTH=2**20,  # views that take uploads raise it, once the user is admitted
        PERMANENT_SESSION_LIFETIME=timedelta(days=30),
        SESSION_COOKIE_NAME="caloarena",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=config.base_url.startswith("https://"),
        SESSION_REFRESH_EACH_REQUEST=False,
        WTF_CSRF_CHECK_DEFAULT=False,  # the access decorators check it
        WTF_CSRF_TIME_LIMIT=None,  # an upload can outlast any limit
    )
    if config.trusted_proxies:
        app.wsgi_app = behind_proxies(app.wsgi_app, config)  # type: ignore[assignment]
    access.csrf.init_app(app)
    LoginManager(app).user_loader(user_of_session)
    errors.register(app)
    app.after_request(_add_security_headers)
    app.register_blueprint(api)
    app.register_blueprint(kaggle)
    app.register_blueprint(monitoring.routes)
    register_pages(app)
    access.check_every_route_has_a_rule(app)
    return app


def _add_security_headers(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    if response.mimetype == "text/html":
        response.headers["Content-Security-Policy"] = CONTENT_POLICY
        response.headers["Referrer-Policy"] = "same-origin"  # addresses can hold invitations and reset codes
        response.headers.setdefault("Cache-Control", "no-store")
    return response
