"""Open a file by its content, peeling off gzip and zip within the stated limits. Nothing is extracted by name."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, cast

from isal import igzip, isal_zlib

from caloarena.scorer import limits
from caloarena.scorer.tables.columns import Unreadable, quote, quote_all

_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq", ".gz"}
_DAMAGE = (zipfile.BadZipFile, igzip.BadGzipFile, cast(type[Exception], isal_zlib.error), zlib.error, EOFError)
_LAYERS = 2  # a zipped .csv.gz is a fair mistake; more is not


class Content:
    """A file's unpacked bytes, to be read once from the start."""

    def __init__(self, stream: IO[bytes], cleanup: ExitStack, *, archive: IO[bytes] | None = None) -> None:
        self._stream, self._cleanup, self._archive = stream, cleanup, archive
        self._bytes_read = 0

    def peek(self, size: int) -> bytes:
        """Return the first bytes. Call it before any `read`."""
        start = self._stream.read(size)
        self._stream.seek(0)
        return start

    def read(self, size: int) -> bytes:
        block = self._stream.read(size)
        self._count(len(block))
        return block

    def read_into(self, buffer: memoryview) -> int:
        size = cast(BufferedIOBase, self._stream).readinto(buffer)
        self._count(size)
        return size

    def _count(self, size: int) -> None:
        self._bytes_read += size
        if self._archive is None:
            return
        check_unpacked_size(self._bytes_read)
        if self._bytes_read > max(limits.ANY_EXPANSION_BYTES, limits.MAX_EXPANSION * self._archive.tell()):
            raise Unreadable(f"unpacks to more than the limit of {limits.MAX_EXPANSION} times its size.")

    def seekable_file(self) -> IO[bytes]:
        """Return the content for a format that is read out of order. Packed content goes through a temporary file."""
        if self._archive is None:
            return self._stream
        spool = self._cleanup.enter_context(TemporaryFile())  # noqa: SIM115
        while block := self.read(2**22):
            spool.write(block)
        spool.seek(0)
        return spool


def check_unpacked_size(size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise Unreadable(f"unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES / limits.GIB:g} GiB.")


@contextmanager
def unpacked(path: str | Path) -> Iterator[Content]:
    with ExitStack() as cleanup:
        try:
            file = cleanup.enter_context(Path(path).open("rb"))
        except FileNotFoundError:
            raise Unreadable("does not exist.") from None
        except OSError as error:
            raise Unreadable(f"cannot be opened: {error.strerror}.") from None
        if not file.seekable():
            raise Unreadable("is a pipe. Save it as a file first.")
        try:
            yield _peel(file, cleanup)
        except _DAMAGE as error:
            raise Unreadable("is a damaged or cut-off archive. Compress it again.") from error


def _peel(file: IO[bytes], cleanup: ExitStack) -> Content:
    stream, content = file, Content(file, cleanup)
    for layer in range(_LAYERS + 1):
        magic = content.peek(4)
        if not magic.startswith((_GZIP, *_ZIP)):
            return content
        if layer < _LAYERS:
            if magic.startswith(_GZIP):
                stream = cleanup.enter_context(_open_gzip(stream))
            else:
                stream = cleanup.enter_context(_open_member(content.seekable_file()))
            content = Content(stream, cleanup, archive=file)
    raise Unreadable("is an archive of archives. Compress the table once.")


def _open_gzip(stream: IO[bytes]) -> IO[bytes]:
    """ISA-L unpacks more than twice as fast as zlib, and unpacking is most of the time that a gzipped file takes."""
    return cast(IO[bytes], igzip.IGzipFile(fileobj=stream, mode="rb"))  # type: ignore[no-untyped-call]


def _open_member(file: IO[bytes]) -> IO[bytes]:
    # ZipFile loads the whole directory at once, and offers no public way to learn its size first.
    end_record = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if end_record and end_record[zipfile._ECD_SIZE] > limits.MAX_INDEX_BYTES:  # type: ignore[attr-defined]
        raise Unreadable("is a zip archive of very many files. Zip the one table alone.")
    try:
        archive = zipfile.ZipFile(file)
        member = _the_table(archive.infolist())
        if member.flag_bits & 1:
            raise Unreadable("is an encrypted zip archive. Zip it without a password.")
        # The other methods unpack each block whole, however large it turns out.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable("is a zip archive with an unusual compression method. Use Deflate, or gzip.")
        check_unpacked_size(member.file_size)
        return archive.open(member)
    except (NotImplementedError, ValueError, OverflowError, OSError) as error:
        raise zipfile.BadZipFile from error


def _the_table(members: list[zipfile.ZipInfo]) -> zipfile.ZipInfo:
    files = []
    for member in members:
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise Unreadable(f"holds the path {quote(path)}, which leads out of the archive. Zip the table alone.")
        if path.name == "[Content_Types].xml" or path.name == "mimetype":
            raise Unreadable("is a spreadsheet workbook. Save it as CSV.")
        clutter = "__MACOSX" in path.parts or path.name.startswith(".") or path.name in ("Thumbs.db", "desktop.ini")
        if not clutter and not member.filename.endswith(("/", "\\")):
            files.append(member)
    tables = [member for member in files if PurePosixPath(member.filename).suffix.lower() in _TABLE_SUFFIXES] or files
    if not tables:
        raise Unreadable("is a zip archive with no file in it.")
    if len(tables) > 1:
        names = quote_all([member.filename for member in tables])
        raise Unreadable(f"is a zip archive of {len(tables):,} files ({names}). Zip the one table alone.")
    return tables[0]
