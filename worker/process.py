"""One of a worker's processes: a Celery consumer with one task, which is to run the jobs that the database holds."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any, Literal

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from caloarena.app import doorbell, housekeeping
from caloarena.app.broker import make_celery
from caloarena.app.database import db
from caloarena.app.factory import create_app
from caloarena.app.locks import turn_at
from caloarena.app.models import Round, Submission
from caloarena.app.settings import Settings
from caloarena.scorer.task import get_task, task_names
from caloarena.worker import leases
from caloarena.worker.leases import Claim
from caloarena.worker.tasks import run_job

POLL_SECONDS = 1.0  # the longest that a job waits for an idle process when its ring is lost
TIDY_SECONDS = 600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class News:
    """What a process tells its keeper. A "dropped" job has an outcome that the database could not take."""

    event: Literal["started", "ended", "dropped"]
    claim: Claim


class Process:
    def __init__(self, config: Settings, worker: str, keeper: Connection, may_claim: Callable[[], bool]) -> None:
        self.config, self.worker, self._keeper, self._may_claim = config, worker, keeper, may_claim
        self.app = create_app(config)
        self._busy = threading.Lock()  # held by the one thread that runs a job or compiles
        self._cold = list(task_names())

    def run(self, *, tidies: bool) -> None:
        threading.excepthook = lambda failure: _crash(failure.exc_value)
        for duty in (_end_with_keeper, self._poll, *([self._tidy] if tidies else [])):
            threading.Thread(target=duty, daemon=True).start()
        celery = make_celery(self.config)

        @celery.task(name=doorbell.TASK_NAME)
        def run_jobs() -> None:
            self._work()

        quiet: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        try:
            celery.WorkController(pool_cls="solo", concurrency=1, **quiet).start()
        finally:
            time.sleep(30)  # the consumer has given up; polling goes on until a new process tries again
            self._busy.acquire()

    def _poll(self) -> None:
        """Look for jobs and, while there are none, get ready for one task after another."""
        while True:
            if not self._busy.locked():
                self._work()
            if self._cold:
                self._warm_up_next()
            time.sleep(0.1 if self._cold else POLL_SECONDS)

    def _work(self) -> None:
        with self._busy:
            try:
                while self._may_claim() and self._run_next():
                    pass
            except SQLAlchemyError as error:
                log.debug("No job can be claimed just now: %s", error)  # the keeper reports an outage, once
            except BaseException as error:  # such as a panic in native code, which Celery would swallow
                _crash(error)

    def _run_next(self) -> bool:
        with self.app.app_context():
            if (claim := leases.claim_next(self.worker)) is None:
                return False
            self._keeper.send(News("started", claim))
            try:
                task = db.session.scalar(
                    select(Round.task).join(Submission).where(Submission.id == claim.submission_id)
                )
                if task in self._cold:
                    self._warm_up(task)
                    self._keeper.send(News("started", claim))  # compiling does not count against the time limit
                run_job(claim)
            except SQLAlchemyError:
                self._keeper.send(News("dropped", claim))
                raise
            self._keeper.send(News("ended", claim))
        return True

    def _warm_up_next(self) -> None:
        """One process of a host does this at a time, so that the others are free for jobs."""
        turn = turn_at(f"warm-up-{socket.gethostname()}", wait=False)
        with self._busy, self.app.app_context(), suppress(OSError), turn:
            if self._cold:
                self._warm_up(self._cold[0])

    def _warm_up(self, task: str) -> None:
        """Compile a task's kernels or, where another process is doing so, wait and load them."""
        self._cold.remove(task)
        try:
            with turn_at(f"warm-up-{socket.gethostname()}-{task}"):
                resolve_name("caloarena.worker.scoring:warm_up")()
                get_task(task).warm_up()
        except Exception:
            log.exception("The %s task cannot be loaded", task)

    def _tidy(self) -> None:
        while True:
            try:
                with self.app.app_context():
                    housekeeping.tidy()
            except Exception as error:  # never worth a running job
                log.warning("Tidying up failed, and will be tried again: %r", error)
            time.sleep(TIDY_SECONDS)


def _end_with_keeper() -> None:
    if keeper := multiprocessing.parent_process():
        keeper.join()
        _end()


def _crash(error: BaseException | None) -> None:
    log.error("This process cannot go on, and will be replaced", exc_info=error)
    _end()


def _end() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)  # this process leads a group, which holds any baseline that it has started
