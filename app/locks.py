"""Let the processes of one host take turns. The system frees a turn whose holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from caloarena.app.settings import settings


@contextmanager
def turn_at(name: str) -> Iterator[None]:
    with (settings().folder("locks") / name).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
