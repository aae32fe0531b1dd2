"""Keep the web server and the embedded worker running as children, and never let them outlive their parent."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from caloarena.cli.output import say

_MARGIN_SECONDS = 5  # for a child to clean up, once it has stopped waiting for its requests or jobs


class Child:
    """A process group that this module's `main` leads."""

    def __init__(self, role: str, listener: socket.socket | None = None) -> None:
        self.role = role
        self._descriptors = [listener.fileno()] if listener else []
        self._start()

    def _start(self) -> None:
        # -P keeps the working folder off the import path. The pipe closes when this process dies, however it dies.
        command = [sys.executable, "-P", "-m", "caloarena.cli.supervisor", self.role, *map(str, self._descriptors)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=sys.stderr, pass_fds=self._descriptors, process_group=0
        )

    def revive(self) -> None:
        if (status := self._process.poll()) is not None:
            say(f"The {self.role} process ended with status {status}; starting it again.")
            self.finish(time.monotonic())
            self._start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def finish(self, deadline: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, deadline - time.monotonic()))
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


@contextmanager
def supervising(stop_seconds: float) -> Iterator[list[Child]]:
    """Let the caller start children, then watch over them until SIGINT or SIGTERM."""
    children: list[Child] = []
    stopping = Event()
    try:
        yield children
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        while not stopping.wait(1):
            for child in children:
                child.revive()
    finally:
        deadline = time.monotonic() + (stop_seconds + _MARGIN_SECONDS if stopping.is_set() else 0)
        for child in children:
            child.ask_to_stop()
        for child in children:
            child.finish(deadline)


def _die_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os.killpg(0, signal.SIGKILL)


def main(role: str, *descriptors: str) -> None:
    Thread(target=_die_with_parent, args=(os.dup(0),), daemon=True).start()

    from caloarena.app.factory import create_app
    from caloarena.app.logs import configure_logging

    configure_logging()
    if role == "web":
        from caloarena.app.web import with_routes
        from caloarena.app.wsgi import run_web

        run_web(with_routes(create_app()), int(descriptors[0]))
    else:
        from caloarena.worker.keeper import Keeper

        Keeper(create_app()).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
