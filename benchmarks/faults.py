"""Send submissions while workers, the web server, Redis and PostgreSQL are killed, then check every one of them.

    python -m benchmarks.faults

The seed fixes the files, the order of the victims, and how far the run has come at each SIGKILL.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import click
import psutil
import requests
from sqlalchemy import func, select

from caloarena.app.database import db
from caloarena.app.models import Job, Score, Submission
from caloarena.app.rules import accounts, teams
from caloarena.scorer.scoring import score
from tests.support.bundles import answer, small_bundle
from tests.support.server import Server
from tests.support.services import Postgres, Redis, kill_family
from tests.support.workers import Worker, count_jobs, installation

SLUG = "faults"
VICTIMS = ("worker", "worker process", "web", "redis", "postgres")
SENDERS = 8
LOST_ANSWERS = 0.05  # the share of 202s that the sender ignores, on top of those that a kill swallows
PATIENCE_SECONDS = 180  # a run that gets no further for this long is stuck


@dataclass
class Upload:
    number: int
    token: str
    content: bytes
    right_score: float
    loses_answer: bool
    tries: int = 0


class Cluster(ExitStack):
    """PostgreSQL, Redis, a web server and two workers, on loopback."""

    def start(self, folder: Path, lease_seconds: float) -> None:
        self.postgres, self.redis = Postgres().start(), Redis()
        self.callback(self.postgres.stop)
        self.callback(self.redis.start().stop)
        home, database = folder / "home", {"database_url": self.postgres.new_database()}
        self.arena = self.enter_context(installation(home, small_bundle(folder), **database))
        settings = database | {"broker_url": self.redis.url, "lease_seconds": lease_seconds}
        self.workers = [self.enter_context(Worker(home, f"worker{index}", **settings)) for index in range(2)]
        self.web = Server(home, **settings).start()
        self.callback(lambda: kill_family(self.web.process))

    def kill_and_restart(self, victim: str, rng: random.Random) -> None:
        worker, pause = rng.choice(self.workers), rng.random()
        if victim == "worker process":
            with suppress(psutil.NoSuchProcess):
                for process in worker.processes()[: 1 + (pause < 0.5)]:
                    process.kill()
        else:
            part = {"worker": worker, "web": self.web, "redis": self.redis, "postgres": self.postgres}[victim]
            kill_family(part.process)
            time.sleep(pause)
            part.start()


def run(folder: Path, *, submissions: int, team_count: int, kills: int, seed: int, lease_seconds: float) -> dict:
    """Return what happened. An `AssertionError` says what went wrong."""
    rng, started = random.Random(seed), time.monotonic()
    victims = list(islice(cycle(VICTIMS), kills))
    rng.shuffle(victims)
    with Cluster() as cluster, ThreadPoolExecutor(SENDERS) as senders, ExitStack() as ending:
        ending.callback((given_up := Event()).set)
        cluster.start(folder, lease_seconds)
        uploads = _plan(cluster, submissions, team_count, rng)
        sent: list[Future[int]] = []
        for turn, victim in enumerate(victims, 1):
            batch = uploads[len(sent) : turn * submissions // kills]
            point = len(sent) + rng.randrange(1, len(batch))
            sent.extend(senders.submit(_send, cluster.web.url, upload, given_up) for upload in batch)
            # A part is killed in the middle of its work on this batch: receiving it, or scoring it.
            if victim == "web" or (victim in ("redis", "postgres") and rng.random() < 0.5):
                _reach(point, lambda: sum(each.done() for each in sent))
            else:
                _reach(point, lambda: count_jobs(kind="score", status="done"))
            cluster.kill_and_restart(victim, rng)
        ids = [each.result(PATIENCE_SECONDS) for each in sent]
        _reach(2 * submissions, lambda: count_jobs(status="done"))  # a score and a report for each
        _check(cluster, uploads, ids)
        logs = "".join(worker.log.read_text() for worker in cluster.workers)
    return {
        "right scores": len(ids),
        "kills": dict(Counter(victims)),
        "uploads sent again": sum(upload.tries > 1 for upload in uploads),
        "jobs queued again": logs.count("was queued again") + logs.count("was handed back"),
        "seconds": round(time.monotonic() - started),
    }


def _reach(goal: int, progress: Callable[[], int]) -> None:
    done, since = 0, time.monotonic()
    while (now_done := progress()) < goal:
        if now_done > done:
            done, since = now_done, time.monotonic()
        assert time.monotonic() < since + PATIENCE_SECONDS, f"stuck at {done} of {goal}"
        time.sleep(0.05)


def _plan(cluster: Cluster, submissions: int, team_count: int, rng: random.Random) -> list[Upload]:
    """Make teams whose daily limit is exactly their share, so that a second charge would have an upload refused."""
    cluster.arena.competition(SLUG, daily_limit=-(-submissions // team_count))
    users = [accounts.create_user(f"team{index}", None) for index in range(team_count)]
    for user in users:
        teams.join(user, SLUG, None)
    tokens = [accounts.create_token(user, "faults") for user in users]
    db.session.close()
    uploads = []
    for number in range(submissions):
        labels = answer(cluster.arena.bundle, rng.uniform(0.05, 0.8), rng.getrandbits(32))
        right = score(labels, cluster.arena.bundle)["public"]["score"]
        token = tokens[number % team_count]
        uploads.append(Upload(number, token, labels.write_csv().encode(), right, rng.random() < LOST_ANSWERS))
    rng.shuffle(uploads)
    return uploads


def _send(url: str, upload: Upload, given_up: Event) -> int:
    """Send until the server accepts, as the client does."""
    headers = {"Authorization": f"Bearer {upload.token}", "Idempotency-Key": str(upload.number)}
    address, seen = f"{url}/api/v1/competitions/{SLUG}/submissions", set()
    while not given_up.wait(0.2 if upload.tries else 0):
        upload.tries += 1
        with suppress(requests.RequestException):
            reply = requests.post(address, headers=headers, files={"file": ("a.csv", upload.content)}, timeout=60)
            assert reply.status_code in (202, 503), reply.text
            if reply.status_code == 202:
                if seen or not upload.loses_answer:
                    assert seen <= {reply.json()["id"]}, "an upload was accepted twice"
                    return int(reply.json()["id"])
                seen.add(reply.json()["id"])
    raise AssertionError("The run was given up.")


def _check(cluster: Cluster, uploads: list[Upload], ids: list[int]) -> None:
    stored = db.session.scalars(select(Submission.id)).all()
    assert sorted(stored) == sorted(ids), "the server holds other submissions than it accepted"
    assert db.session.scalar(select(func.count()).select_from(Score)) == len(ids), "not one score each"
    assert not db.session.scalars(select(Job.error).where(Job.status != "done")).all(), "a job failed"
    best: dict[str, float] = {}
    for upload, submission_id in zip(uploads, ids, strict=True):
        result = cluster.web.api("GET", f"/submissions/{submission_id}", upload.token).json()
        assert (result["status"], result["public_score"]) == ("scored", upload.right_score), (
            result,
            upload.right_score,
        )
        best[result["team"]] = max(best.get(result["team"], 0), upload.right_score)
    charged = db.session.scalars(select(Submission.team_id).where(Submission.is_charged)).all()
    assert sorted(Counter(charged).values()) == sorted(Counter(upload.token for upload in uploads).values())
    board = cluster.web.api("GET", f"/competitions/{SLUG}/leaderboard").json()["entries"]
    assert {entry["team"]: entry["score"] for entry in board} == best, "the board is wrong"


@click.command()
@click.option("--submissions", default=1000, show_default=True, type=click.IntRange(10))
@click.option("--teams", "team_count", default=50, show_default=True, type=click.IntRange(1))
@click.option("--kills", default=40, show_default=True, type=click.IntRange(1))
@click.option("--lease-seconds", default=5.0, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(**plan: int) -> None:
    if plan["submissions"] < 2 * plan["kills"]:
        raise click.UsageError("Send at least two submissions for each kill.")
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        for name, value in run(Path(folder), **plan).items():
            click.echo(f"{name}: {value}")


if __name__ == "__main__":
    main()
