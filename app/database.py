"""The database: its session, column types and migrations."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import (
    JSON,
    Connection,
    DateTime,
    Dialect,
    Double,
    MetaData,
    Text,
    TypeDecorator,
    event,
    inspect,
    make_url,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import DeclarativeBase

from caloarena.app.locks import turn_at
from caloarena.app.settings import Settings
from caloarena.scorer.errors import CaloArenaError, MissingExtraError

MIGRATIONS = Path(__file__).parent / "migrations"
SQLITE_FILE = "caloarena.sqlite3"
_MIGRATION_LOCK = 0xCA10
# Both ends notice within 25 s that the other's host has vanished, which frees its locks. The usual wait is two hours.
_KEEPALIVE = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}

db = SQLAlchemy()


class UtcDateTime(TypeDecorator[datetime]):
    """Takes and gives aware datetimes, on SQLite too, which stores no zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is not None and value.tzinfo is None:
            raise TypeError("A stored time needs a time zone.")
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class UserText(TypeDecorator[str]):
    """Text without NUL or lone surrogates, which requests can carry and databases cannot."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()


class Base(DeclarativeBase):
    # Named constraints can be altered by later migrations.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        datetime: UtcDateTime,
        str: UserText,
        float: Double,
        dict[str, Any]: JSON(none_as_null=True),
    }


def connect(app: Flask, config: Settings) -> None:
    url = make_url(config.database_url or f"sqlite:///{config.folder('database') / SQLITE_FILE}")
    embedded = url.get_backend_name() == "sqlite"
    if not embedded and find_spec("psycopg") is None:
        raise MissingExtraError("PostgreSQL", "postgres")
    app.config["SQLALCHEMY_DATABASE_URI"] = url if embedded else url.set(drivername="postgresql+psycopg")
    app.config["SQLALCHEMY_ENGINE_OPTIONS"] = (
        {"connect_args": {"timeout": 60}, "pool_size": config.web_threads}
        if embedded
        else {
            "connect_args": {"connect_timeout": 5, "tcp_user_timeout": 25_000, **_KEEPALIVE},
            "pool_pre_ping": True,
            "max_overflow": config.web_threads,
        }
    )
    db.init_app(app)
    app.teardown_appcontext(_close_session)  # before Flask-SQLAlchemy's own, which would raise
    with app.app_context():
        _on_connect(
            # The driver opens a transaction at the first write, so reads behave as under PostgreSQL's READ COMMITTED.
            in_sqlite="PRAGMA foreign_keys = ON",
            in_postgresql="; ".join(f"SET tcp_{name} = {value}" for name, value in _KEEPALIVE.items()),
        )


def _close_session(_error: BaseException | None) -> None:
    """A lost connection has ended its transaction already, which is no reason to fail a finished answer."""
    with suppress(OperationalError):
        db.session.close()


def limit_lock_waits(milliseconds: int) -> None:
    """Make this application's statements fail rather than wait long for another writer."""
    _on_connect(in_sqlite=f"PRAGMA busy_timeout = {milliseconds}", in_postgresql=f"SET lock_timeout = {milliseconds}")
    db.engine.dispose()


def _on_connect(*, in_sqlite: str, in_postgresql: str) -> None:
    statement = in_sqlite if db.engine.name == "sqlite" else in_postgresql

    @event.listens_for(db.engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.execute(statement)
        connection.commit()


def upsert(model: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """Start an INSERT that can take `on_conflict_do_update`."""
    return sqlite.insert(model) if db.engine.name == "sqlite" else postgresql.insert(model)


def migrate() -> None:
    """Bring the schema up to date. Several processes may start at once, so they take turns."""
    try:
        with turn_at("migrate"), db.engine.begin() as connection:
            if connection.dialect.name == "sqlite":
                connection.execute(text("PRAGMA journal_mode = WAL"))
            else:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            upgrade(connection)
    except OperationalError as error:
        raise CaloArenaError(f"The database cannot be opened: {error.orig}") from error


def known_versions() -> list[str]:
    """List the schema's versions, oldest first. A migration's file name starts with its revision."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def upgrade(connection: Connection) -> None:
    """Run the migrations that a database lacks, in the connection's transaction."""
    known = known_versions()
    has_version = inspect(connection).has_table("alembic_version")
    version = connection.scalar(text("SELECT version_num FROM alembic_version")) if has_version else None
    if version == known[-1]:
        return  # without importing Alembic, which would slow every command
    if version and version not in known:
        raise CaloArenaError(f"The database has format version {version}. Upgrade CaloArena to open it.")

    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "sqlite":
        connection.execute(text("BEGIN"))  # the driver would commit each schema change by itself
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
