"""Kaggle's three-step upload: reserve a place, send the bytes to a signed address, then submit them.

A ticket is signed, expires, and stands for one file in the storage's `incoming` folder. That file exists from the
reservation to the submission, so a ticket cannot be used again afterwards.
"""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Self

from itsdangerous import BadData, URLSafeTimedSerializer

from caloarena.app.models import Round, User
from caloarena.app.rules import text
from caloarena.app.rules.errors import NotFoundError, RuleError
from caloarena.app.rules.submissions import Upload
from caloarena.app.settings import settings
from caloarena.app.storage import storage

LIFETIME_SECONDS = 6 * 3600
# Uploads that are never submitted cost no quota, so this bounds the disk that one user can hold.
MOST_WAITING = 5
_GONE = "This upload has expired or was already submitted. Submit the file again."


@dataclass(frozen=True)
class Ticket:
    key: str
    user_id: int
    competition_id: int
    round_number: int
    name: str
    size: int

    @classmethod
    def reserve(cls, user: User, round_: Round, name: str, size: int) -> Self:
        if size > (limit := settings().max_upload_bytes):
            raise RuleError(f"The file is too large: the limit here is {limit / 2**20:,.0f} MiB.")
        ticket = cls(uuid.uuid4().hex, user.id, round_.competition_id, round_.number, text.file_name(name), size)
        ticket._path.touch()
        _discard_abandoned(user)
        return ticket

    def signed(self) -> str:
        return _signer().dumps(asdict(self))

    @classmethod
    def verify(cls, signed: str) -> Self:
        try:
            ticket = cls(**_signer().loads(signed, max_age=LIFETIME_SECONDS))
        except (BadData, UnicodeError):
            raise NotFoundError(_GONE) from None
        if not ticket._path.exists():
            raise NotFoundError(_GONE)
        return ticket

    def receive(self, stream: IO[bytes]) -> None:
        """Copy the bytes to disk. They take the reserved place only once they are all there."""
        with TemporaryDirectory(dir=storage().incoming) as folder:
            draft = Path(folder, "upload")
            with draft.open("wb") as file:
                shutil.copyfileobj(stream, file, 2**20)
            self._require_whole(draft)
            if not self._path.exists():
                raise NotFoundError(_GONE)
            draft.replace(self._path)

    @contextmanager
    def claim(self) -> Iterator[Upload]:
        """Take the file out of its place, which only one request can do."""
        with TemporaryDirectory(dir=storage().incoming) as folder:
            try:
                claimed = self._path.rename(Path(folder, "upload"))
            except FileNotFoundError:
                raise NotFoundError(_GONE) from None
            self._require_whole(claimed)
            yield Upload(claimed, self.name)

    @property
    def _path(self) -> Path:
        return storage().incoming / f"kaggle-{self.user_id}-{self.key}"

    def _require_whole(self, path: Path) -> None:
        if (size := path.stat().st_size) != self.size:
            raise RuleError(f"{size:,} of the {self.size:,} bytes announced have arrived. Submit the file again.")


def _discard_abandoned(user: User) -> None:
    """Remove everybody's expired uploads, and this user's oldest beyond `MOST_WAITING`."""
    ages = {}
    for path in storage().incoming.glob("kaggle-*"):
        with suppress(FileNotFoundError):  # submitted just now
            ages[path] = time.time() - path.stat().st_mtime
    own = sorted((path for path in ages if path.name.startswith(f"kaggle-{user.id}-")), key=ages.__getitem__)
    for path in (*own[MOST_WAITING:], *(path for path, age in ages.items() if age > LIFETIME_SECONDS)):
        path.unlink(missing_ok=True)


def _signer() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(settings().signing_key, salt="kaggle-upload")
