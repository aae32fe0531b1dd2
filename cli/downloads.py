"""Downloads that resume after an interruption, and skip what is already there."""

import glob
import hashlib
import os
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Self

import requests

from caloarena.cli.connection import Connection, UnreachableError, patiently
from caloarena.cli.output import byte_bar
from caloarena.scorer.errors import CaloArenaError

_BLOCK_BYTES = 2**18


@dataclass(frozen=True)
class RemoteFile:
    """One version of a competition's file."""

    connection: Connection
    slug: str
    name: str
    round_number: int | None
    size: int
    modified: float
    etag: str

    @classmethod
    def find(cls, connection: Connection, slug: str, name: str, round_number: int | None) -> Self:
        if Path(name).name != name or name.startswith("."):
            raise CaloArenaError(f"The server lists {name!r}, which is not a plain file name.")
        with _request(connection, "HEAD", slug, name, round_number, {}) as response:
            headers = response.headers
        if missing := [header for header in ("Content-Length", "Last-Modified", "ETag") if header not in headers]:
            raise CaloArenaError(f"{name} comes without {' and '.join(missing)}. A proxy may be removing headers.")
        modified = parsedate_to_datetime(headers["Last-Modified"]).timestamp()
        return cls(connection, slug, name, round_number, int(headers["Content-Length"]), modified, headers["ETag"])

    def is_at(self, path: Path) -> bool:
        """Tell whether this version was downloaded there and has not been edited since."""
        # Some file systems keep times to two seconds.
        return path.is_file() and (stat := path.stat()).st_size == self.size and abs(stat.st_mtime - self.modified) < 2

    def fetch(self, target: Path, *, progress: bool) -> None:
        """Download beside the target, going on from an earlier attempt at this version, then move into place."""
        target.parent.mkdir(parents=True, exist_ok=True)
        part = target.with_name(f"{target.name}.{hashlib.sha256(self.etag.encode()).hexdigest()[:8]}.part")
        for outdated in set(target.parent.glob(f"{glob.escape(target.name)}.????????.part")) - {part}:
            outdated.unlink()
        part.touch()
        while part.stat().st_size != self.size:
            patiently(lambda: self._extend(part, progress))
        os.utime(part, (self.modified, self.modified))
        part.replace(target)

    def _extend(self, part: Path, progress: bool) -> None:
        """Add to the part. A connection that breaks counts as a failure only if it brought nothing new."""
        had = part.stat().st_size
        headers = {"Range": f"bytes={had}-", "If-Range": self.etag} if 0 < had < self.size else {}
        with _request(self.connection, "GET", self.slug, self.name, self.round_number, headers) as response:
            if response.headers.get("ETag") != self.etag:
                raise CaloArenaError(f"{self.name} has just changed on the server. Download it again.")
            start = had if response.status_code == 206 else 0
            with part.open("ab" if start else "wb") as file, byte_bar(self.name, self.size, progress, start) as bar:
                try:
                    for block in response.iter_content(_BLOCK_BYTES):
                        bar.update(file.write(block))
                except requests.RequestException:
                    pass
        if (size := part.stat().st_size) != self.size and not had < size < self.size:
            raise UnreachableError(f"The download of {self.name} broke off. Run the command again to resume it.")


def _request(
    connection: Connection, method: str, slug: str, name: str, round_number: int | None, headers: dict[str, str]
) -> requests.Response:
    headers = headers | {"Accept-Encoding": "identity"}  # offsets must count the file's own bytes
    path = ("competitions", slug, "files", name)
    return connection.request(method, *path, params={"round": round_number}, headers=headers, stream=True)
