"""The embedded server killed in mid-queue, and a broker that is down."""

import socket

import pytest
import redis as redis_client

from caloarena.app import doorbell
from tests.support import traps
from tests.support.bundles import answer_csv
from tests.support.server import Server, wait_for
from tests.support.services import family_of, have_ended, kill_family
from tests.support.workers import Worker, count_jobs, installation, reaching


def test_the_embedded_server_finishes_its_queue_however_it_is_killed(tmp_path, toy_bundle):
    home = tmp_path / "home"
    server = Server(home, lease_seconds=3)
    with installation(home, toy_bundle) as arena, server:
        traps.trapped_competition(arena)
        ada = arena.person("ada").join()
        sent = [server.submit("school", ada.token, traps.springing(toy_bundle, traps.WAIT)).json()["id"] for _ in "abc"]
        reaching(ada, sent[0], "scoring")
        wait_for(lambda: not list(home.glob("broker/*")))  # Celery has answered the rings

        family = family_of(server.process)
        server.process.kill()  # the supervisor alone
        server.process.wait()
        wait_for(lambda: have_ended(family))
        server.start()
        wait_for(lambda: "was queued again" in server.log.read_text() and count_jobs(status="running"))

        kill_family(server.process)
        (home / "gate").touch()
        server.start()
        assert [server.outcome(each, ada.token)["public_score"] for each in sent] == [traps.WAIT] * 3
        assert ada.quota()["used"] == 3

        log, family = server.log.read_text(), family_of(server.process)
        assert all(f"submission={sent[2]} {step}" in log for step in ("received", "started"))
        assert "Traceback" not in log
    assert server.process.returncode == 0
    assert have_ended(family)


def test_scoring_goes_on_without_the_broker_and_returns_to_it(tmp_path, toy_bundle, redis):
    home, settings = tmp_path / "home", {"broker_url": redis.url}
    redis.stop()
    with installation(home, toy_bundle, **settings) as arena, Worker(home, worker_processes=1, **settings):
        arena.competition(daily_limit=10_000)
        ada = arena.person("ada").join()
        assert reaching(ada, ada.submit())["public_score"] == pytest.approx(1)

        redis.start()
        with redis_client.Redis.from_url(redis.url) as broker:
            assert reaching(ada, ada.submit())["status"] == "scored"
            wait_for(lambda: "cmdstat_lpush" in broker.info("commandstats") and broker.llen("caloarena") == 0)


def test_uploads_do_not_wait_for_a_broker_that_never_answers(tmp_path, toy_bundle):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}/0"
        with installation(tmp_path / "home", toy_bundle, broker_url=url) as arena:
            arena.competition(daily_limit=100)
            ada, content = arena.person("ada").join(), answer_csv(toy_bundle)
            # Rings pile up only if uploads go on while the first one hangs.
            assert any(ada.upload(content).status_code == 202 and doorbell._outbox().full() for _ in range(100))
            assert ada.upload(content).status_code == 202
    wait_for(doorbell._outbox().empty)
