"""Let the processes of one host take turns. The system frees a turn whose holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from caloarena.app.settings import settings


@contextmanager
def turn_at(name: str, *, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raise `BlockingIOError` while the turn is another's."""
    with (settings().folder("locks") / name).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
