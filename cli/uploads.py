"""Compress a submission and send it, a block at a time."""

import gzip
import secrets
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from urllib3.fields import RequestField

from caloarena.cli.output import byte_bar
from caloarena.scorer.ahead import map_ahead
from caloarena.scorer.errors import InputError

_COMPRESSED_BLOCK_BYTES = 2**22
_BLOCKS_AHEAD = 8
_SENT_BLOCK_BYTES = 2**20
# gzip, zip and NPZ, Parquet, HDF5
_BINARY_STARTS = (b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\x89HDF")


def compressed(path: Path, folder: Path, *, progress: bool) -> Path:
    """Return a gzipped copy in `folder`, or the file itself if it is not text.

    Blocks are compressed side by side, each into a gzip member of its own. Equal files give equal copies.
    """
    with path.open("rb") as source:
        if source.read(4).startswith(_BINARY_STARTS):
            return path
        source.seek(0)
        copy = folder / f"{path.name}.gz"
        blocks = iter(partial(source.read, _COMPRESSED_BLOCK_BYTES), b"")
        with copy.open("wb") as target, byte_bar("Compressing", path.stat().st_size, progress) as bar:
            for member in map_ahead(partial(gzip.compress, compresslevel=1, mtime=0), blocks, _BLOCKS_AHEAD):
                target.write(member)
                bar.update(source.tell() - bar.n)
    return copy


class MultipartBody:
    """A form with a note and a file. requests would build it in memory; this one it streams."""

    def __init__(self, path: Path, note: str, on_sent: Callable[[int], object]) -> None:
        self._path, self._size, self._on_sent = path, path.stat().st_size, on_sent
        boundary = secrets.token_hex(16)
        self.content_type = f"multipart/form-data; boundary={boundary}"
        head = f"--{boundary}\r\n{_headers('note')}{note}\r\n--{boundary}\r\n{_headers('file', path.name)}"
        self._head, self._tail = head.encode(errors="replace"), f"\r\n--{boundary}--\r\n".encode()

    def __len__(self) -> int:
        return len(self._head) + self._size + len(self._tail)

    def __iter__(self) -> Iterator[bytes]:
        yield self._head
        with self._path.open("rb") as file:
            while block := file.read(min(_SENT_BLOCK_BYTES, self._size - file.tell())):
                yield block
                self._on_sent(len(block))
            if file.tell() != self._path.stat().st_size or file.tell() != self._size:
                raise InputError(f"{self._path} changed while it was being sent, so it was not submitted.")
        yield self._tail


def _headers(name: str, file_name: str | None = None) -> str:
    field = RequestField(name, b"", filename=file_name)
    field.make_multipart()
    return field.render_headers()
