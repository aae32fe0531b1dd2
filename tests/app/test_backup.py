"""Backups of a running installation, restored into another kind."""

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from caloarena.app import backup
from caloarena.app.database import Base, db
from caloarena.app.rules import submissions, writeups
from caloarena.app.storage import storage
from caloarena.cli.main import main
from caloarena.data.preparer import Progress
from caloarena.worker import leases
from tests.support.bundles import answer_csv
from tests.support.energy import Notes
from tests.support.time_travel import travel
from tests.support.workers import installation

pytestmark = pytest.mark.usefixtures("noon")


def rows():
    tables = (table for table in Base.metadata.sorted_tables if table.name not in ("workers", "allowances"))
    return {table.name: db.session.execute(select(table).order_by(*table.primary_key)).all() for table in tables}


def save_code(person, school, content):
    (path := storage().incoming / "code").write_bytes(content)
    writeups.save_writeup(person.user, school, "Our method", submissions.Upload(path, "code.py"))


def test_embedded_to_postgresql_with_s3_and_back(tmp_path, toy_bundle, postgres, s3, monkeypatch):
    with installation(tmp_path / "laptop", toy_bundle) as laptop:
        school, ada = laptop.competition(), laptop.person("ada")
        scored = ada.join().submit(0.2)
        laptop.work()
        save_code(ada, school, b"print()")
        running, queued = ada.submit(0.1), ada.submit(0.3)
        leases.claim_next("the laptop's worker")
        token, score, saved, key = ada.token, ada.submission(scored), rows(), laptop.settings.signing_key
        backup.back_up(tmp_path / "first", Progress())
    assert (tmp_path / "first").stat().st_mode & 0o777 == 0o700

    scaled_out = s3.new_store() | {"database_url": postgres.new_database()}
    with installation(tmp_path / "cluster", **scaled_out):
        backup.restore(tmp_path / "first", Progress())
    with installation(tmp_path / "cluster", toy_bundle, **scaled_out) as cluster:
        assert (rows(), cluster.settings.signing_key) == (saved, key)
        ada = cluster.person()
        ada.token = token
        assert ada.submission(scored) == score
        assert ada.api("GET", f"/submissions/{scored}/file").data == answer_csv(toy_bundle, 0.2)
        new = cluster.person("bob").join().submit()  # its rows need ids that are free
        travel(monkeypatch, minutes=1)
        leases.recover_overdue()
        cluster.work()
        assert [entry["submission_id"] for entry in ada.board()] == [new, running]
        assert ada.submission(queued)["status"] == "scored"
        saved, keys = rows(), {key for key, _ in storage().listing()}
        backup.back_up(tmp_path / "second", Progress())

    with installation(tmp_path / "archive"):
        backup.restore(tmp_path / "second", Progress())
        assert (rows(), {key for key, _ in storage().listing()}) == (saved, keys)


def test_a_backup_is_of_one_moment_while_people_carry_on(arena, tmp_path, monkeypatch):
    school, ada = arena.competition(), arena.person("ada")
    ada.join().submit()
    save_code(ada, school, b"first")
    tables, meanwhile = backup._tables, iter("a")

    def between_tables():
        for table in tables():
            if table.name == "submissions" and next(meanwhile, None):
                arena.person("bob").join().submit()  # whose team was not there when the teams were copied
            yield table

    with monkeypatch.context() as patch:
        patch.setattr(backup, "_tables", between_tables)
        backup.back_up(tmp_path / "before bob", Progress())

    class Replacing(Notes):
        def update(self, stage, done, total):
            if total > 1 and done == 1:  # the snapshot names a file that is about to go
                save_code(ada, school, b"second")

    backup.back_up(tmp_path / "with new code", notes := Replacing())
    assert notes.text == ""

    with installation(tmp_path / "one"):
        backup.restore(tmp_path / "before bob", Progress())
        assert (len(rows()["teams"]), len(rows()["submissions"]), len(rows()["jobs"])) == (1, 1, 1)
    with installation(tmp_path / "two"):
        backup.restore(tmp_path / "with new code", Progress())
        assert storage().path(rows()["writeups"][0].code_key).read_bytes() == b"second"


def test_a_file_that_the_store_has_lost_is_named(tmp_path, toy_bundle):
    with installation(tmp_path / "home", toy_bundle) as arena:
        arena.competition()
        arena.person("ada").join().submit()
        storage().delete(key := rows()["submissions"][0].file_key)
        backup.back_up(tmp_path / "backup", notes := Notes())
        assert key in notes.text


def test_the_commands_overwrite_nothing(tmp_path):
    def admin(home, *arguments):
        done = CliRunner(env={"CALOARENA_HOME": str(tmp_path / home)}).invoke(main, ["admin", *map(str, arguments)])
        return done.stderr if done.exit_code else "ok"

    saved = tmp_path / "backup"
    assert admin("old", "add-user", "ada", "--organizer") == admin("old", "backup", saved) == "ok"
    assert "is in the way" in admin("old", "backup", saved)
    assert "Only the server's operator" in admin("old", "--as", "ada", "backup", tmp_path / "theirs")
    assert "not a whole backup" in admin("new", "restore", tmp_path)
    assert admin("new", "restore", saved) == "ok"
    assert "already has users" in admin("new", "restore", saved)

    (saved / "database/caloarena.sqlite3").write_bytes(b"damaged" * 1000)
    assert "not a database" in admin("third", "restore", saved)
