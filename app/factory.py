"""Build the application."""

from datetime import timedelta
from importlib.resources import files

from flask import Flask, Response
from flask_login import LoginManager
from werkzeug.routing import IntegerConverter

from caloarena.app import access, database, errors, monitoring
from caloarena.app.api.blueprint import api
from caloarena.app.file_cache import release_pins
from caloarena.app.kaggle.blueprint import kaggle
from caloarena.app.pages.site import register_pages
from caloarena.app.proxy import behind_proxies
from caloarena.app.rules.accounts import user_of_session
from caloarena.app.settings import Settings, load_settings
from caloarena.app.storage import FolderStorage, Storage
from caloarena.app.uploads import DiskRequest
from caloarena.scorer.errors import MissingExtraError

# Plotly writes inline styles. No script may come from a page's own text.
CONTENT_POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
)


class _RowNumber(IntegerConverter):
    regex = r"[0-9]{1,9}"  # a longer number would overflow a database column


def create_app(config: Settings | None = None) -> Flask:
    """Build the web application. Workers and admin commands use it too, for its database and storage."""
    config = config or load_settings()
    app = Flask("caloarena.app", template_folder=str(files("caloarena.templates")), static_folder=None)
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
    app.extensions.update(settings=config, storage=_open_storage(config))
    app.teardown_appcontext(release_pins)
    if config.trusted_proxies:
        app.wsgi_app = behind_proxies(app.wsgi_app, config)  # type: ignore[assignment]
    database.connect(app, config)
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


def open_installation(config: Settings | None = None) -> Flask:
    """Build the application and bring its database up to date."""
    app = create_app(config)
    with app.app_context():
        database.migrate()
    return app


def _open_storage(config: Settings) -> Storage:
    if not config.s3_url:
        return FolderStorage(config)
    try:
        from caloarena.app.s3 import S3Storage
    except ModuleNotFoundError as error:
        raise MissingExtraError("An S3 store", "s3") from error
    return S3Storage(config)


def _add_security_headers(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    if response.mimetype == "text/html":
        response.headers["Content-Security-Policy"] = CONTENT_POLICY
        response.headers["Referrer-Policy"] = "same-origin"  # addresses can hold invitations and reset codes
        response.headers.setdefault("Cache-Control", "no-store")
    return response
