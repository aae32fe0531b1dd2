"""Backups. One is a folder laid out like an embedded installation's home, whatever the installation runs on."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Connection, Table, create_engine, func, insert, select, text
from sqlalchemy.exc import DatabaseError

from caloarena.app import database
from caloarena.app.database import SQLITE_FILE, Base, db
from caloarena.app.housekeeping import keys_in_use
from caloarena.app.locks import turn_at
from caloarena.app.settings import settings
from caloarena.app.storage import copy, flush_tree, remove, storage
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError

_DATABASE = Path("database", SQLITE_FILE)
_HOME_FOLDERS = ("secrets", "client")
_PASSING_TABLES = ("workers", "allowances")
_ROWS_AT_ONCE = 500


def back_up(target: Path, progress: Progress) -> None:
    """Write the installation as it is at one moment, while it goes on running."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is in the way. A backup needs a new or empty folder.")
    (target / _DATABASE).parent.mkdir(parents=True)
    try:
        target.chmod(0o700)  # it holds the hidden labels
        draft = (target / _DATABASE).with_suffix(".draft")
        # Stored files never change, but one may be dropped after the snapshot. A later snapshot no longer names it.
        lost = set[str]()
        while (missing := _fetch_files(_snapshot(draft), target / "files", progress)) - lost:
            lost |= missing
        for key in sorted(missing):
            progress.note(f"The store has lost {key}, so the backup lacks it too.")
        for name in _HOME_FOLDERS:
            if (settings().home / name).is_dir():
                shutil.copytree(settings().home / name, target / name)
        flush_tree(target)
        draft.rename(target / _DATABASE)  # last, so that a backup that was cut short is not taken for a whole one
        flush_tree(draft.parent)
    except BaseException:
        for written in target.iterdir():
            remove(written)
        raise


def restore(source: Path, progress: Progress) -> None:
    """Fill an empty installation from a backup of this release or an earlier one."""
    if not (source / _DATABASE).is_file():
        raise InputError(f"{source} is not a whole backup: it has no {_DATABASE}.")
    with turn_at("restore"), TemporaryDirectory(dir=storage().incoming) as scratch:
        _require_empty(db.session.connection())
        with _sqlite(shutil.copyfile(source / _DATABASE, Path(scratch, SQLITE_FILE))) as saved:
            keys = sorted(keys_in_use(saved))
            for done, key in enumerate(keys, 1):
                if (file := source / "files" / key).exists():
                    copy(file, staged := Path(scratch, "file"))
                    storage().put_as(staged, key)
                else:
                    progress.note(f"The backup lacks {key}.")
                progress.update("Restoring files", done, len(keys))
            _require_empty(db.session.connection())
            _copy_rows(saved, db.session.connection())
        _continue_sequences(db.session.connection())
        for name in _HOME_FOLDERS:
            if (source / name).is_dir():
                shutil.copytree(source / name, settings().folder(name), dirs_exist_ok=True)
        db.session.commit()


def _snapshot(path: Path) -> set[str]:
    """Copy the database as of one moment, and return the keys of the files that go with it."""
    path.unlink(missing_ok=True)
    with db.engine.connect() as live, _sqlite(path) as saved:
        one_moment = "BEGIN" if live.dialect.name == "sqlite" else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        live.execute(text(one_moment))
        _copy_rows(live, saved)
        return keys_in_use(saved)


def _fetch_files(keys: set[str], folder: Path, progress: Progress) -> set[str]:
    """Copy the files that are not there yet, and return the keys that the store lacks."""
    missing, wanted = set(), sorted(key for key in keys if not (folder / key).exists())
    for done, key in enumerate(wanted, 1):
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        try:
            storage().copy_out(key, folder / key)
        except (FileNotFoundError, shutil.Error):
            if any(key == stored for stored, _ in storage().listing()):
                raise
            remove(folder / key)
            missing.add(key)
        progress.update("Copying files", done, len(wanted))
    return missing


@contextmanager
def _sqlite(path: Path) -> Iterator[Connection]:
    """Open or make a database file, at this release's format."""
    engine = create_engine(URL.create("sqlite", database=str(path)))
    try:
        with engine.begin() as connection:
            database.upgrade(connection)
            yield connection
    except DatabaseError as error:
        raise InputError(f"The database could not be copied: {error.orig}") from error
    finally:
        engine.dispose()


def _tables() -> list[Table]:
    return [table for table in Base.metadata.sorted_tables if table.name not in _PASSING_TABLES]


def _copy_rows(source: Connection, target: Connection) -> None:
    for table in _tables():
        in_order = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
        for rows in source.execute(in_order).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])


def _require_empty(connection: Connection) -> None:
    if used := [table.name for table in _tables() if connection.execute(select(table).limit(1)).first()]:
        raise InputError(
            f"This installation already has {used[0].replace('_', ' ')}, and a restore never overwrites. "
            "Point CALOARENA_HOME, or CALOARENA_DATABASE_URL, at an empty one."
        )


def _continue_sequences(connection: Connection) -> None:
    """Have PostgreSQL number new rows after the copied ones, as SQLite does unasked."""
    if connection.dialect.name == "postgresql":
        for table in _tables():
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                connection.execute(select(func.setval(sequence, func.max(column))))
