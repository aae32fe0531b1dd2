"""A worker's first process, which forks the others, renews their leases and enforces the caps on them.

It runs no job, so nothing that a file does to a process can stop it. Celery's own pool cannot take its place: that
runs nothing while the broker is down, and can hang for good when one of its idle processes is killed.
"""

import logging
import multiprocessing
import os
import secrets
import signal
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait

import psutil
from flask import Flask
from sqlalchemy.exc import SQLAlchemyError

from caloarena.app import database
from caloarena.app.database import db
from caloarena.app.rules.jobs import KINDS
from caloarena.app.settings import Settings
from caloarena.worker import leases
from caloarena.worker.leases import Claim
from caloarena.worker.process import News, Process

WATCH_SECONDS = 0.05
SWEEP_SECONDS = 2.0
LONG_JOB_SECONDS = 12 * 3600

_forking = multiprocessing.get_context("fork")

log = logging.getLogger(__name__)


class _Child:
    """A process, and the job that it last said it was running."""

    def __init__(self, main: Callable[[Connection], None]) -> None:
        self.news, sender = _forking.Pipe(duplex=False)
        self._process = _forking.Process(target=main, args=(sender,))
        self._process.start()
        sender.close()
        self.pid = self._process.pid or 0
        self.claim: Claim | None = None
        self.lost: Claim | None = None  # the last claim that could not be renewed
        self.dropped: list[Claim] = []
        self.born = self.since = time.monotonic()
        self.is_alive = True

    def listen(self) -> None:
        try:
            while self.news.poll():
                news: News = self.news.recv()
                self.claim, self.since = news.claim if news.event == "started" else None, time.monotonic()
                if news.event == "dropped":
                    self.dropped.append(news.claim)
        except EOFError:
            self.is_alive = False

    def private_bytes(self) -> int:
        """Measure the memory in use. Mapped files, such as the truth, are left out."""
        with suppress(psutil.NoSuchProcess):
            memory = psutil.Process(self.pid).memory_info()
            return memory.rss - getattr(memory, "shared", 0)
        return 0

    def kill(self) -> Claim | None:
        """End the process, since native code cannot be interrupted, and return the job that it held by then."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self.listen()
        claim, self.claim, self.is_alive = self.claim, None, False
        return claim


class Keeper:
    def __init__(self, app: Flask) -> None:
        self.app = app
        self.config: Settings = app.extensions["settings"]
        self.name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"  # containers reuse process ids
        self._children: list[_Child] = []
        self._unsettled: deque[Callable[[], None]] = deque()  # outcomes that wait for the database
        self._stopping = _forking.RawValue("b", 0)
        self._stop_by: float | None = None
        self._sweep_at, self._has_database = 0.0, True

    def run(self) -> None:
        """Work until SIGINT or SIGTERM. Running jobs then get a moment to finish, and the rest are handed back."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask_to_stop)
        with self.app.app_context():
            database.limit_lock_waits(2000)  # the caps are not watched while this process waits
        self._children = [self._fork(place) for place in range(self.config.worker_processes)]
        log.info("Worker %s has started", self.name)
        try:
            while not self._may_stop():
                is_busy = any(child.claim for child in self._children)
                wait([child.news for child in self._children if child.is_alive], WATCH_SECONDS if is_busy else 0.25)
                for place, child in enumerate(self._children):
                    self._watch(child)
                    if not child.is_alive and not self._stop_by and time.monotonic() > child.born + 1:
                        self._children[place] = self._fork(place)
                if time.monotonic() >= self._sweep_at:
                    self._in_database(self._sweep)
        finally:
            for child in self._children:
                if child.is_alive:
                    child.kill()
            self._in_database(self._sign_off)
        log.info("Worker %s has stopped", self.name)

    def _ask_to_stop(self, *_signal: object) -> None:
        self._stop_by = time.monotonic() + (0 if self._stop_by else self.config.stop_seconds)  # twice means now

    def _may_stop(self) -> bool:
        if self._stop_by is None:
            return False
        self._stopping.value = 1
        short_jobs = [each for each in self._children if each.claim and KINDS[each.claim.kind].lane != "long"]
        return not short_jobs or time.monotonic() >= self._stop_by

    def _fork(self, place: int) -> _Child:
        def main(keeper: Connection) -> None:
            os.setpgid(0, 0)
            Process(self.config, self.name, keeper, lambda: not self._stopping.value).run(tidies=place == 0)

        with self.app.app_context():
            db.engine.dispose()  # connections must not cross the fork
        return _Child(main)

    def _watch(self, child: _Child) -> None:
        if child.is_alive:
            child.listen()
            if not child.is_alive:
                log.warning("Process %d has died%s", child.pid, f" during {child.claim}" if child.claim else "")
                if claim := child.kill():
                    self._settle(partial(leases.recover, claim))
            elif child.claim and (excess := self._excess(child, child.claim)):
                told = f"Scoring this file {excess}."
                fail = partial(leases.fail, child.claim, f"The job {excess}.", failure="too_costly", told_to_team=told)
                self._interrupt(child)
                self._settle(fail)
        while child.dropped:
            self._settle(partial(leases.release, child.dropped.pop()))

    def _excess(self, child: _Child, claim: Claim) -> str | None:
        is_long = KINDS[claim.kind].lane == "long"
        seconds, gigabytes = LONG_JOB_SECONDS if is_long else self.config.scoring_seconds, self.config.scoring_memory_gb
        if time.monotonic() - child.since > seconds:
            return f"took longer than the limit of {seconds:g} s"
        if not is_long and child.private_bytes() > gigabytes * 1e9:
            return f"needed more than the limit of {gigabytes:g} GB of memory"
        return None

    def _interrupt(self, child: _Child) -> None:
        meant, held = child.claim, child.kill()
        if held and held != meant:  # the process had just gone on to its next job
            self._settle(partial(leases.release, held))

    def _settle(self, write: Callable[[], None]) -> None:
        self._unsettled.append(write)
        self._sweep_at = 0.0

    def _in_database(self, action: Callable[[], None]) -> None:
        """Act, and plan the next sweep. This process has to outlive any outage of the database."""
        try:
            with self.app.app_context():
                action()
        except SQLAlchemyError as error:
            if self._has_database:
                log.warning("The database cannot be used just now: %s", getattr(error, "orig", error))
            self._sweep_at, self._has_database = time.monotonic() + 0.5, False
        else:
            pause = min(SWEEP_SECONDS, self.config.lease_seconds / 4)
            self._sweep_at, self._has_database = time.monotonic() + pause, True

    def _sweep(self) -> None:
        for child in self._children:
            if child.claim and not leases.renew(child.claim):
                # The first time, the process may just have ended the job itself.
                if child.lost == child.claim and not leases.is_done(child.claim):
                    log.warning("%s was cancelled or given away; stopping it", child.claim)
                    self._interrupt(child)
                child.lost = child.claim
        leases.check_in(self.name)
        db.session.commit()
        self._write_outcomes()
        leases.recover_overdue()

    def _sign_off(self) -> None:
        self._write_outcomes()
        leases.sign_off(self.name)

    def _write_outcomes(self) -> None:
        while self._unsettled:
            with leases.unless_lost():
                self._unsettled[0]()
            self._unsettled.popleft()
