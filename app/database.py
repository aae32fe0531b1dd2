"""The database: its session, column types and migrations."""

import fcntl
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import JSON, DateTime, Dialect, Double, MetaData, Text, TypeDecorator, event, make_url, text
from sqlalchemy.orm import DeclarativeBase

from caloarena.app.settings import Settings, settings

MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0xCA10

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
    url = make_url(config.database_url or f"sqlite:///{config.folder('database') / 'caloarena.sqlite3'}")
    embedded = url.get_backend_name() == "sqlite"
    app.config["SQLALCHEMY_DATABASE_URI"] = url if embedded else url.set(drivername="postgresql+psycopg")
    app.config["SQLALCHEMY_ENGINE_OPTIONS"] = (
        {"connect_args": {"timeout": 60}, "pool_size": config.web_threads}
        if embedded
        else {"connect_args": {"connect_timeout": 5}, "pool_pre_ping": True}
    )
    db.init_app(app)
    if embedded:
        with app.app_context():
            event.listen(db.engine, "connect", _configure_sqlite)


def _configure_sqlite(connection: Any, _record: object) -> None:
    # The driver opens a transaction at the first write, so reads behave as under PostgreSQL's READ COMMITTED.
    connection.execute("PRAGMA foreign_keys = ON")


def migrate() -> None:
    """Bring the schema up to date. Several processes may start at once, so they take turns."""
    from alembic import command
    from alembic.config import Config

    with (settings().folder("locks") / "migrate").open("w") as turn, db.engine.begin() as connection:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if connection.dialect.name == "sqlite":
            connection.execute(text("PRAGMA journal_mode = WAL"))
            connection.execute(text("BEGIN"))  # the driver would commit each schema change by itself
        else:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
