"""Fixtures for the platform's tests, which run on SQLite and on PostgreSQL."""

from datetime import timedelta

import pytest

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.settings import Settings
from tests.support.arena import Arena
from tests.support.bundles import small_bundle
from tests.support.server import Server
from tests.support.services import S3, Postgres, Redis
from tests.support.time_travel import travel


@pytest.fixture(scope="session")
def toy_bundle(tmp_path_factory):
    return small_bundle(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def postgres():
    service = Postgres().start()
    yield service
    service.stop()


@pytest.fixture
def redis():
    service = Redis().start()
    yield service
    service.stop()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        service = S3(tmp_path_factory.mktemp("s3")).start()
        yield service
        service.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return "" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def arena(tmp_path, database_url, toy_bundle):
    arena = Arena(Settings(home=tmp_path / "home", database_url=database_url, broker_url=""), toy_bundle)
    with arena.app.app_context():
        yield arena
        db.session.close()
        db.engine.dispose()


@pytest.fixture(scope="session")
def embedded_server(tmp_path_factory):
    """One running server for every test that needs no special one. Tests choose slugs and names of their own."""
    with Server(tmp_path_factory.mktemp("server") / "home") as server:
        yield server


@pytest.fixture
def noon(monkeypatch):
    """Run at midday UTC, so that no daily limit resets during the test."""
    travel(monkeypatch, to=clock.start_of_day(clock.now()) + timedelta(hours=12))
