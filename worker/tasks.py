"""The Celery application, with its one task: run the next job that the database holds."""

import fcntl
import logging
import os
import socket
import time
from collections.abc import Callable
from pkgutil import resolve_name

from celery import Celery, signals
from flask import Flask

from caloarena.app import doorbell
from caloarena.app.database import db
from caloarena.app.settings import Settings
from caloarena.scorer.errors import CaloArenaError, SubmissionError
from caloarena.scorer.task import get_task, task_names
from caloarena.worker import leases
from caloarena.worker.keeper import Keeper
from caloarena.worker.leases import Claim, LeaseLostError

# By name, since polars and numba must not be loaded before Celery forks.
HANDLERS = {
    "board": "scoring:board",
    "score": "scoring:score",
    "rescore": "scoring:rescore",
    "report": "scoring:report",
    "prepare": "organizing:prepare",
    "correct": "organizing:correct",
    "analysis": "organizing:analysis",
    "baseline": "baselines:baseline",
}

log = logging.getLogger(__name__)


def run_worker(app: Flask) -> None:
    """Run a Celery worker until it is told to stop."""
    config: Settings = app.extensions["settings"]
    name = f"{socket.gethostname()}-{os.getpid()}"
    keepers: list[Keeper] = []  # one in each forked process

    @signals.worker_process_init.connect(weak=False)
    def start_process(**_details: object) -> None:
        keepers.append(Keeper(app, name))
        _warm_up(config)
        keepers[0].start()

    def run_next_job() -> None:
        with app.app_context():
            if claim := leases.claim_next(name):
                with keepers[0].keeping(claim):
                    run_job(claim)
                doorbell.ring()  # there may be more

    with app.app_context():
        db.engine.dispose()  # connections must not cross the fork
    celery = _consumer(config)
    celery.task(name=doorbell.TASK_NAME)(run_next_job)
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery.worker_main(["--quiet", "worker", f"--concurrency={config.worker_processes}", f"--hostname={name}", *quiet])


def run_job(claim: Claim) -> None:
    started = time.perf_counter()
    try:
        _attempt(claim)
        log.info("%s ended after %.2f s", claim, time.perf_counter() - started)
    except LeaseLostError:
        db.session.rollback()
        log.warning("%s is no longer this worker's; its result was dropped", claim)


def _attempt(claim: Claim) -> None:
    try:
        handler: Callable[[Claim], None] = resolve_name(f"caloarena.worker.{HANDLERS[claim.kind]}")
        handler(claim)
    except LeaseLostError:
        raise
    except SubmissionError as error:
        cause = f"{error} ({error.__cause__!r})" if error.__cause__ else str(error)
        leases.fail(claim, cause, told_to_team=str(error))
    except CaloArenaError as error:
        leases.fail(claim, str(error))
    except Exception as error:
        log.exception("%s raised an error", claim)
        leases.retry_later(claim, repr(error))


def _consumer(config: Settings) -> Celery:
    celery = doorbell.make_celery(config)
    celery.conf.update(
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_hijack_root_logger=False,
        worker_proc_alive_timeout=600,  # a first start compiles the kernels
    )
    signals.setup_logging.connect(lambda **_details: None, weak=False)  # keeps Celery from configuring its own
    return celery


def _warm_up(config: Settings) -> None:
    """Load the scoring code before the first job. Processes take turns, so that only one of them compiles."""
    with (config.folder("locks") / f"warm-up-{socket.gethostname()}").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        resolve_name("caloarena.worker.scoring:warm_up")()
        for task in task_names():
            try:
                get_task(task).warm_up()
            except Exception:
                log.exception("The %s task cannot be loaded", task)
