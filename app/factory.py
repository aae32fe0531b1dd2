"""Build the application. It has no routes until `web.with_routes`, since workers and admin commands need none."""

from importlib.resources import files

from flask import Flask

from caloarena.app import database
from caloarena.app.file_cache import release_pins
from caloarena.app.settings import Settings, load_settings
from caloarena.app.storage import FolderStorage, Storage
from caloarena.scorer.errors import MissingExtraError


def create_app(config: Settings | None = None) -> Flask:
    """Join the settings, the database and the file store."""
    config = config or load_settings()
    app = Flask("caloarena.app", template_folder=str(files("caloarena.templates")), static_folder=None)
    app.extensions.update(settings=config, storage=_open_storage(config))
    app.teardown_appcontext(release_pins)
    database.connect(app, config)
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
