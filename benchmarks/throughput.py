"""Count the submissions that one and two workers score in a minute, on PostgreSQL and Redis.

    python -m benchmarks.throughput BUNDLE SUBMISSION [--files N] [--teams N]

Each worker is held to a core of its own, and each score rebuilds a leaderboard of that many teams.
"""

import logging
import os
import random
import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from sqlalchemy import func, insert, select, update

from benchmarks.timing import time_call
from caloarena.app.database import db
from caloarena.app.models import Job, Round, Score, Submission, Team
from caloarena.app.rules import jobs
from caloarena.app.rules.ranking import rebuild_boards
from caloarena.app.rules.submissions import Upload, submit_benchmark
from caloarena.app.storage import storage
from caloarena.cli.output import print_table
from caloarena.scorer.bundle import Bundle
from tests.support.arena import Arena
from tests.support.server import wait_for
from tests.support.services import Postgres, Redis, family_of
from tests.support.workers import Worker, count_jobs, installation

EARLIER_SUBMISSIONS = 5  # of each team


def fill_board(arena: Arena, round_: Round, file: Path, teams: int) -> Submission:
    """Score the file once, and give each team copies of that result. Return the real submission."""
    copy = shutil.copyfile(file, storage().incoming / "file")
    real = submit_benchmark(round_, "first", Upload(copy, file.name))
    arena.work(most=1)
    result = db.session.execute(select(Score.__table__)).mappings().one()
    names = [{"competition_id": round_.competition_id, "name": f"t{i}", "name_key": f"t{i}"} for i in range(teams)]
    for team_id in db.session.scalars(insert(Team).returning(Team.id), names).all():
        rows = [{"team_id": team_id, "status": "scored"} | _like(real)] * EARLIER_SUBMISSIONS
        ids = db.session.scalars(insert(Submission).returning(Submission.id), rows)
        db.session.execute(insert(Score), [{**result, "submission_id": i, "public": random.random()} for i in ids])
    db.session.execute(update(Job).values(status="done"))
    db.session.commit()
    return real


def _like(real: Submission) -> dict[str, object]:
    return {name: getattr(real, name) for name in ("round_id", "file_key", "file_name", "file_bytes")}


def measure(workers: list[Worker], real: Submission, files: int) -> tuple[float, float]:
    """Return the submissions a minute up to the last score, and up to the last report, which is made after it."""
    _wait_until_idle(workers)
    first_job = db.session.scalars(select(func.max(Job.id))).one() + 1
    for team_id in db.session.scalars(select(Team.id).where(~Team.is_benchmark).limit(files)).all():
        db.session.add(submission := Submission(team_id=team_id, **_like(real)))
        db.session.flush()
        jobs.enqueue_scoring(real.round.competition, submission)
    db.session.commit()
    while count_jobs(status="done") < count_jobs():
        assert not count_jobs(status="failed")
        time.sleep(0.5)
    span = select(func.min(Job.started_at), func.max(Job.finished_at)).where(Job.id >= first_job)
    scoring, in_all = (db.session.execute(each).one() for each in (span.where(Job.kind == "score"), span))
    return files * 60 / (scoring[1] - scoring[0]).total_seconds(), files * 60 / (in_all[1] - in_all[0]).total_seconds()


def _wait_until_idle(workers: list[Worker]) -> None:
    def seconds_used() -> float:
        return sum(sum(process.cpu_times()[:2]) for worker in workers for process in family_of(worker.process))

    def is_idle() -> bool:
        before = seconds_used()
        time.sleep(1)
        return seconds_used() - before < 0.1

    wait_for(is_idle)


def _on_core(core: int, worker: Worker) -> Worker:
    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(everywhere)[core]})  # the worker inherits it
    try:
        return worker.start()
    finally:
        os.sched_setaffinity(0, everywhere)


@click.command()
@click.argument("bundle", type=Bundle.open)
@click.argument("submission", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--files", default=30, show_default=True, help="Submissions for each worker.")
@click.option("--teams", default=1000, show_default=True)
def main(bundle: Bundle, submission: Path, files: int, teams: int) -> None:
    logging.disable(logging.WARNING)
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()), "home")
        stack.callback((postgres := Postgres(fsync=True).start()).stop)
        stack.callback((redis := Redis().start()).stop)
        settings = {"database_url": postgres.new_database(), "broker_url": redis.url}
        arena = stack.enter_context(installation(home, bundle, **settings))
        round_ = arena.competition().rounds[0]
        real = fill_board(arena, round_, submission, max(teams, 2 * files))
        workers, rows = [], []
        for core in range(2):
            workers.append(stack.push(_on_core(core, Worker(home, f"worker{core}", worker_processes=3, **settings))))
            rows.append([len(workers), *(f"{rate:.1f}" for rate in measure(workers, real, files * len(workers)))])
        print_table(["workers", "scored a minute", "with reports"], rows)
        click.echo(f"Rebuilding the boards takes {time_call(lambda: rebuild_boards(round_)):.3f} s.")


if __name__ == "__main__":
    main()
