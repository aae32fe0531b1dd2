"""Stored files, under random keys that are never reused and never come from a user."""

import os
import shutil
import uuid
from pathlib import Path

from flask import Response, current_app, send_file

from caloarena.app.settings import Settings


class Storage:
    """Files in the home folder, which several hosts may share as a volume."""

    def __init__(self, config: Settings) -> None:
        self.root = config.folder("files")
        self.incoming = self.root / "incoming"  # on the same disk, so that storing a file copies nothing
        self.incoming.mkdir(exist_ok=True)

    def put(self, path: Path, kind: str) -> str:
        """Move a file or folder from `incoming` into the store, durably, and return its key."""
        key = f"{kind}/{uuid.uuid4().hex}"
        target = self.root / key
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
        for written in (*target.rglob("*"), target, target.parent):
            _flush(written)
        return key

    def path(self, key: str) -> Path:
        """Return a stored file or folder on this host's disk, to be read only."""
        return self.root / key

    def delete(self, key: str) -> None:
        target = self.root / key
        if target.is_dir():
            shutil.rmtree(target)
        else:
            target.unlink(missing_ok=True)

    def send(self, key: str, name: str) -> Response:
        """Answer with a stored file as a download that can be resumed."""
        response = send_file(self.path(key), "application/octet-stream", as_attachment=True, download_name=name)
        response.cache_control.private = True
        return response


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def storage() -> Storage:
    current: Storage = current_app.extensions["storage"]
    return current
