"""A host's copies of stored files. The least recently used go first, and none while a process is using it."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from flask import g

from caloarena.app.locks import turn_at

MOST_ENTRIES = 200  # so that measuring the cache stays quick


class FileCache:
    """Each key has a folder. Its time is that of the last use, and its users hold a shared lock on it."""

    def __init__(self, root: Path, most_bytes: float) -> None:
        self.root, self.most_bytes = root, most_bytes

    def pin(self, key: str) -> Path:
        """Return the place of a key's copy, which may not exist yet, and keep it until `release_pins`."""
        entry = self._entry(key)
        with turn_at("cache"):
            entry.mkdir(exist_ok=True)
            os.utime(entry, (time.time(),) * 2)  # finer than the clock of the file system
            g.setdefault("cache_pins", ExitStack()).enter_context(_locked(entry, fcntl.LOCK_SH))
        return entry / key

    @contextmanager
    def filling(self, key: str) -> Iterator[Path]:
        """Let one process at a time add to a pinned copy. It gets a path for drafts."""
        with (self._entry(key) / "turn").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            draft = self._entry(key) / "draft"
            try:
                yield draft
            finally:
                draft.unlink(missing_ok=True)

    def make_room(self, needed_bytes: int) -> None:
        with turn_at("cache"):
            sizes = {entry: _size(entry) for entry in sorted(self.root.iterdir(), key=os.path.getmtime)}
            for entry in list(sizes):
                if sum(sizes.values()) + needed_bytes <= self.most_bytes and len(sizes) <= MOST_ENTRIES:
                    break
                if _evict(entry):
                    del sizes[entry]

    def forget(self, key: str) -> None:
        with turn_at("cache"):
            shutil.rmtree(self._entry(key), ignore_errors=True)

    def _entry(self, key: str) -> Path:
        return self.root / "-".join(key.split("/")[:2])  # a file inside a stored folder shares that folder's


def release_pins(_error: BaseException | None) -> None:
    if pins := g.pop("cache_pins", None):
        pins.close()


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def _evict(entry: Path) -> bool:
    with suppress(BlockingIOError), _locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
        shutil.rmtree(entry)
        return True
    return False


def _size(entry: Path) -> int:
    total = 0
    for folder, _, names in os.walk(entry):
        for name in names:
            with suppress(FileNotFoundError):  # a draft that has just moved into place
                total += Path(folder, name).stat().st_size
    return total
