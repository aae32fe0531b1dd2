"""Health, readiness and metrics, and what an operator is told about a wrong set-up."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from caloarena.app.database import db, migrate
from caloarena.app.factory import create_app
from caloarena.app.settings import PREFIX, Settings, settings
from caloarena.app.web import with_routes
from caloarena.cli.main import main
from caloarena.scorer.errors import CaloArenaError
from tests.support.services import free_port
from tests.support.time_travel import travel

OPERATING = Path(__file__).parents[2] / "docs/operating.md"


def samples(person):
    families = text_string_to_metric_families(person.get("/metrics").text)
    return {
        " ".join([sample.name.removeprefix("caloarena_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.mark.usefixtures("noon")
def test_metrics_follow_the_queue_and_name_nobody(arena, monkeypatch):
    arena.competition("secret-school")
    ada = arena.person("lovelace").join("secret-school")
    ada.submit(slug="secret-school")
    ada.upload(b"nonsense", "secret-school")
    travel(monkeypatch, seconds=100)
    before = samples(ada)
    assert (before["queue_depth score"], before["scoring_seconds_count"], before["workers"]) == (2, 0, 0)
    assert before["oldest_wait_seconds score"] >= 100

    arena.work()
    after = samples(ada)
    assert (after["queue_depth score"], after["oldest_wait_seconds score"]) == (0, 0)
    assert after["submissions scored"] == after["submissions invalid"] == after["scoring_seconds_bucket 900.0"] == 1
    assert after["scoring_seconds_sum"] > 0
    assert not re.search("secret|lovelace", ada.get("/metrics").text)


def test_metrics_are_for_this_host_or_for_the_token(arena, monkeypatch):
    visitor, remote = arena.person(), {"environ_base": {"REMOTE_ADDR": "198.51.100.1"}}
    assert visitor.get("/metrics", **remote).status_code == 403
    assert visitor.get("/metrics", headers={"X-Forwarded-For": "198.51.100.1"}).status_code == 403
    monkeypatch.setattr(settings(), "metrics_token", "scraper")
    statuses = [
        visitor.get("/metrics", headers={"Authorization": f"Bearer {token}"}, **remote).status_code
        for token in ("scraper", "wrong", "ü")
    ]
    assert statuses == [200, 403, 403]
    assert visitor.get("/metrics").status_code == 403


def test_a_server_without_a_worker_is_ready(arena):
    reply = arena.person().get("/readyz")
    assert (reply.status_code, reply.json) == (200, {"database": True, "storage": True, "workers": 0})


def test_a_server_without_its_database_is_alive_but_not_ready(tmp_path):
    pytest.importorskip("psycopg")
    app = with_routes(
        create_app(Settings(home=tmp_path, database_url=f"postgresql://test@127.0.0.1:{free_port()}/test"))
    )
    statuses = [
        app.test_client().get(path).status_code for path in ("/healthz", "/readyz", "/api/v1/competitions", "/")
    ]
    assert statuses == [200, 503, 503, 503]


def test_a_database_of_a_later_release_is_refused(arena):
    db.session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    db.session.commit()
    with pytest.raises(CaloArenaError, match="format version 9999"):
        migrate()


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("DATABASE_URL", "mysql://127.0.0.1/x", "CALOARENA_DATABASE_URL"),
        ("DATABASE_URL", "postgresql://a@127.0.0.1:port/x", "CALOARENA_DATABASE_URL"),
        ("DATABASE_URL", "sqlite:////no/such/folder/x", "The database cannot be opened"),
        ("BROKER_URL", "127.0.0.1:6379", "CALOARENA_BROKER_URL"),
        ("TRUSTED_PROXIES", "1", "needs CALOARENA_BASE_URL"),
        ("RETENTION_DAYS", "-1", "CALOARENA_RETENTION_DAYS"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, setting, value, message):
    done = CliRunner(env={"CALOARENA_HOME": str(tmp_path), PREFIX + setting: value}).invoke(main, ["admin", "tidy"])
    assert (done.exit_code, message in done.stderr) == (1, True), done.exception


def test_every_setting_is_documented():
    documented = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]+", OPERATING.read_text(), re.MULTILINE)))
    assert {name.upper() for name in Settings.model_fields} <= set(documented)
