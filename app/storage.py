"""Stored files and folders, which never change, under random keys that are never reused and never come from a user."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from flask import Response, current_app, request, send_file

from caloarena.app.settings import Settings

_PROBE_BYTES = 2**20  # more than a job writes about one submission


class StoreUnreachableError(ConnectionError):
    """The store did not answer, or refused to. Asking again later may work."""


class Storage(ABC):
    """A key that the store does not hold raises `FileNotFoundError`."""

    def __init__(self, config: Settings) -> None:
        self.incoming = config.folder("files") / "incoming"  # where files are written before they are stored
        self.incoming.mkdir(exist_ok=True)

    def put(self, path: Path, kind: str) -> str:
        """Move a file or folder from `incoming` into the store, durably, and return its key."""
        key = f"{kind}/{uuid.uuid4().hex}"
        self.put_as(path, key)
        return key

    def check(self) -> None:
        """Raise `OSError` if a file could not be stored now."""
        with TemporaryFile(dir=self.incoming) as probe:
            probe.write(bytes(_PROBE_BYTES))

    @abstractmethod
    def put_as(self, path: Path, key: str) -> None:
        """Store under a given key, as a restore does."""

    @abstractmethod
    def path(self, key: str, *, without: str = "") -> Path:
        """Return a stored file or folder on this host's disk, to be read until the application context ends.

        The files of a folder that match the pattern `without` are not needed, and may be absent.
        """

    @abstractmethod
    def copy_out(self, key: str, target: Path) -> None:
        """Copy a stored file or folder into an existing folder, under the name `target`."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def listing(self) -> Iterator[tuple[str, float]]:
        """Yield each key, with the Unix time at which it was stored."""

    @abstractmethod
    def send(self, key: str, name: str) -> Response:
        """Answer with a stored file as a download that can be resumed."""


class FolderStorage(Storage):
    """Files in the home folder, which several hosts may share as a volume."""

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        self.root = self.incoming.parent  # on one disk, so that storing a file copies nothing

    def put_as(self, path: Path, key: str) -> None:
        target = self.root / key
        target.parent.mkdir(exist_ok=True)
        flush_tree(path)
        remove(target)
        path.rename(target)
        flush(target.parent)

    def path(self, key: str, *, without: str = "") -> Path:
        (path := self.root / key).stat()
        return path

    def copy_out(self, key: str, target: Path) -> None:
        copy(self.path(key), target)

    def delete(self, key: str) -> None:
        remove(self.root / key)

    def listing(self) -> Iterator[tuple[str, float]]:
        for path in self.root.glob("*/*"):
            if path.parent != self.incoming:
                yield str(path.relative_to(self.root)), path.stat().st_ctime

    def send(self, key: str, name: str) -> Response:
        if "Range" not in request.headers or "wsgi.file_wrapper" not in request.environ:
            return attachment(self.path(key), name)
        # gunicorn's wrapper cannot seek, and would read up to the range. gunicorn looks it up again afterwards.
        wrapper = request.environ.pop("wsgi.file_wrapper")
        try:
            return attachment(self.path(key), name)
        finally:
            request.environ["wsgi.file_wrapper"] = wrapper


def attachment(file: Path | IO[bytes], name: str, **options: Any) -> Response:
    response = send_file(file, "application/octet-stream", as_attachment=True, download_name=name, **options)
    response.cache_control.private = True
    return response


def copy(source: Path, target: Path) -> None:
    (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def flush_tree(path: Path) -> None:
    for written in (*path.rglob("*"), path):
        flush(written)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def storage() -> Storage:
    current: Storage = current_app.extensions["storage"]
    return current
