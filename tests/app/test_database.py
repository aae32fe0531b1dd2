from datetime import datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select
from sqlalchemy.exc import StatementError

from caloarena.app.database import Base, db, migrate
from caloarena.app.rules import submissions
from caloarena.app.rules.errors import RuleError
from caloarena.app.settings import Settings, load_settings
from caloarena.scorer.errors import InputError


def test_the_migrations_build_exactly_the_models_and_can_run_again(arena):
    migrate()
    with db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_time_without_a_zone_is_never_stored(arena):
    arena.competition().merge_deadline = datetime(2027, 7, 1)  # noqa: DTZ001
    with pytest.raises(StatementError, match="time zone"):
        db.session.commit()


def test_the_secret_key_is_generated_kept_and_closed_to_others(tmp_path):
    first, again, other = (Settings(home=tmp_path / name).signing_key for name in ("a", "a", "b"))
    assert first == again != other
    assert len(first) >= 48
    assert (tmp_path / "a/secrets/secret_key").stat().st_mode & 0o077 == 0


def test_a_wrong_setting_is_named(monkeypatch):
    monkeypatch.setenv("CALOARENA_WEB_THREADS", "many")
    with pytest.raises(InputError, match="CALOARENA_WEB_THREADS"):
        load_settings()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
@pytest.mark.parametrize("refused", [False, True])
def test_an_answer_survives_a_database_that_dies_before_it_is_sent(arena, monkeypatch, refused):
    arena.competition()
    ada, submit = arena.person("ada").join(), submissions.submit

    def submit_and_lose_the_connection(*arguments, **options):
        stored = submit(*arguments, **options)
        db.session.refresh(stored)
        backend = db.session.scalar(select(func.pg_backend_pid()))
        with db.engine.connect() as other:
            other.execute(select(func.pg_terminate_backend(backend, 5000)))
        if refused:
            raise RuleError("No.")
        return stored

    monkeypatch.setattr(submissions, "submit", submit_and_lose_the_connection)
    assert ada.upload(b"x").status_code == (400 if refused else 202)
