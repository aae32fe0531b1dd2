"""Receive files straight onto the storage's disk, never into memory."""

import errno
import fcntl
import shutil
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, cast

from flask import Request, request
from werkzeug.exceptions import HTTPException

from caloarena.app.database import db
from caloarena.app.rules.errors import RuleError
from caloarena.app.rules.submissions import Upload
from caloarena.app.storage import remove, storage

RESERVED_BYTES = 64 * 2**20  # uploads leave this much of the disk to the database and the scores
LEFTOVER_SECONDS = 24 * 3600  # longer than any job runs
_MOST_DRAINED_BYTES = 256 * 2**20
_PREFIX = "upload-"


class DiskRequest(Request):
    """A request whose files are removed when it ends, however it ends, unless they were stored."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._received: list[IO[bytes]] = []

    def _get_file_stream(self, *_args: Any, **_kwargs: Any) -> IO[bytes]:
        db.session.rollback()  # hands the connection back, since receiving can take minutes
        if (
            not self._received
            and shutil.disk_usage(storage().incoming).free < (self.content_length or 0) + RESERVED_BYTES
        ):
            raise OSError(errno.ENOSPC, "There is no room for this upload")
        self._received.append(NamedTemporaryFile(dir=storage().incoming, prefix=_PREFIX, delete=False))  # noqa: SIM115
        fcntl.flock(self._received[-1], fcntl.LOCK_SH)  # shows that its receiver is alive
        return self._received[-1]

    def close(self) -> None:
        for file in self._received:
            Path(file.name).unlink(missing_ok=True)
            with suppress(OSError):  # a full disk refuses the last flush too
                file.close()
        super().close()


def uploads(field: str) -> list[Upload]:
    """Return the files that were sent in a multipart field."""
    sent = [file for file in request.files.getlist(field) if file.filename]
    return [Upload(Path(cast(Any, file.stream).name), file.filename or "") for file in sent]


def required_upload(field: str = "file") -> Upload:
    sent = uploads(field)
    if len(sent) != 1:
        raise RuleError(f"Send exactly one file, in the multipart field '{field}'.")
    return sent[0]


def clear_leftovers() -> None:
    """Remove what killed processes have left in `incoming`: uploads at once, and anything else after a day."""
    for path in storage().incoming.iterdir():
        with suppress(FileNotFoundError, BlockingIOError):  # just stored, or still being received
            if path.name.startswith(_PREFIX) and path.stat().st_size:  # an empty one may not be locked yet
                with path.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()
            elif path.stat().st_mtime < time.time() - LEFTOVER_SECONDS:
                remove(path)


def drain() -> None:
    """Read a refused request to its end: many clients see no answer while they are still sending."""
    if request.content_length and request.content_length <= _MOST_DRAINED_BYTES:
        with suppress(HTTPException, OSError):
            while request.input_stream.read(2**20):
                pass
