"""Zip files as they are sent, with no copy on disk or in memory."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

_BLOCK_BYTES = 2**20


class _Outbox(list[bytes]):
    """What a ZipFile has written and we have not yet sent."""

    def write(self, data: bytes) -> int:
        self.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass

    def take(self) -> bytes:
        data = b"".join(self)
        self.clear()
        return data


def zipped(files: Mapping[str, Path]) -> Iterator[bytes]:
    """Yield an archive of these files, by name. They are stored as they are: the large ones are already compressed."""
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for name, path in files.items():
            entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
            with path.open("rb") as source, archive.open(entry, "w") as member:
                while block := source.read(_BLOCK_BYTES):
                    member.write(block)
                    yield outbox.take()
    yield outbox.take()
