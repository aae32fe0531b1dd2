"""Installations with settings of their own, and `caloarena worker` as a process beside them."""

import subprocess
from contextlib import contextmanager

import psutil
from sqlalchemy import func, select

from caloarena.app.database import db
from caloarena.app.models import Job
from caloarena.app.settings import Settings
from tests.support.arena import Arena
from tests.support.server import CALOARENA, environment, wait_for
from tests.support.services import kill_family


@contextmanager
def installation(home, bundle=None, **settings):
    """Yield an `Arena`, inside its application's context."""
    arena = Arena(Settings(home=home, **{"database_url": "", "broker_url": "", "s3_url": ""} | settings), bundle)
    with arena.app.app_context():
        try:
            yield arena
        finally:
            db.session.close()
            db.engine.dispose()


def count_jobs(**matching):
    """Count jobs as they are now, and hold no transaction afterwards."""
    with db.engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(Job).filter_by(**matching))


class Worker:
    """A context manager. Keywords are settings."""

    def __init__(self, home, name="worker", **settings):
        self.environment = environment(home, **{"worker_processes": 2} | settings)
        self.log = home.with_name(f"{home.name}-{name}.log")

    def start(self):
        with self.log.open("a") as log:
            starts = self.log.read_text().count("has started")
            self.process = subprocess.Popen([*CALOARENA, "worker"], env=self.environment, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or self.log.read_text().count("has started") > starts)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def processes(self):
        return psutil.Process(self.process.pid).children()

    __enter__ = start

    def __exit__(self, *_):
        kill_family(self.process)


def reaching(person, submission_id, *statuses):
    """Wait until a submission has one of these statuses, by default a final one, and return it."""

    def reached():
        submission = person.submission(submission_id)
        return submission if submission["status"] in (statuses or ("scored", "failed")) else None

    return wait_for(reached)
