"""A thread in each worker process: it renews the lease, enforces the caps, and sweeps when the process is idle."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock, Thread
from typing import NoReturn

import psutil
from flask import Flask

from caloarena.app import doorbell
from caloarena.app.database import db
from caloarena.app.rules.jobs import KINDS
from caloarena.app.settings import settings
from caloarena.worker import leases
from caloarena.worker.leases import Claim

WATCH_SECONDS = 0.1
SWEEP_SECONDS = 3.0
LONG_JOB_SECONDS = 12 * 3600

log = logging.getLogger(__name__)


class Keeper(Thread):
    def __init__(self, app: Flask, worker: str) -> None:
        super().__init__(daemon=True)
        self.app, self.worker = app, worker
        self._claim: Claim | None = None
        self._since = 0.0
        self._changing = Lock()
        self._process = psutil.Process()

    @contextmanager
    def keeping(self, claim: Claim) -> Iterator[None]:
        self._since, self._claim = time.monotonic(), claim
        try:
            yield
        finally:
            with self._changing:  # a process that is being ended must not claim another job
                self._claim = None

    def run(self) -> None:
        due = 0.0
        while True:
            try:
                with self.app.app_context():
                    self._enforce_caps()
                    if time.monotonic() >= due:
                        due = time.monotonic() + min(SWEEP_SECONDS, settings().lease_seconds / 4)
                        self._renew()
                        self._sweep()
            except Exception as error:  # the database may be restarting; this thread has to outlive that
                log.warning("The worker cannot keep its leases just now: %s", error)
            time.sleep(WATCH_SECONDS)

    def _enforce_caps(self) -> None:
        with self._changing:
            if self._claim and (excess := self._excess(self._claim)):
                try:
                    leases.fail(self._claim, f"The job {excess}.", told_to_team=f"Scoring this file {excess}.")
                finally:
                    self._end_process()

    def _excess(self, claim: Claim) -> str | None:
        is_long = KINDS[claim.kind].lane == "long"
        seconds, gigabytes = LONG_JOB_SECONDS if is_long else settings().scoring_seconds, settings().scoring_memory_gb
        if time.monotonic() - self._since > seconds:
            return f"took longer than the limit of {seconds:g} s"
        memory = self._process.memory_info()
        if not is_long and memory.rss - getattr(memory, "shared", 0) > gigabytes * 1e9:  # mapped files are free
            return f"needed more than the limit of {gigabytes:g} GB of memory"
        return None

    def _renew(self) -> None:
        claim = self._claim
        if claim is not None and not leases.renew(claim):
            time.sleep(1)  # the job may just have finished by itself
            with self._changing:
                if self._claim is claim and claim.job.status not in ("done", "failed"):
                    log.warning("%s was cancelled or given away; stopping it", claim)
                    self._end_process()

    def _sweep(self) -> None:
        leases.recover_overdue()
        leases.check_in(self.worker)
        has_work = self._claim is None and leases.next_job(self.worker) is not None
        db.session.commit()
        if has_work:
            doorbell.ring()

    def _end_process(self) -> NoReturn:
        """Native code cannot be interrupted, so the whole process goes, and Celery starts another."""
        for child in self._process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        os._exit(1)
