"""Files in an S3-compatible store, for hosts that share no disk. A stored folder is an object for each file."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast
from urllib.parse import urlsplit

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from flask import Response, request
from werkzeug.wsgi import FileWrapper

from caloarena.app.file_cache import FileCache
from caloarena.app.settings import Settings
from caloarena.app.storage import Storage, StoreUnreachableError, attachment, flush, remove

if TYPE_CHECKING:
    from botocore.response import StreamingBody
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import ObjectTypeDef

_BLOCK_BYTES = 2**20


class S3Storage(Storage):
    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        self._config, url = config, urlsplit(config.s3_url)
        self._endpoint = f"{url.scheme}://{url.netloc}"
        self._bucket, _, self._prefix = f"{url.path.strip('/')}/".partition("/")
        self._cache = FileCache(config.folder("cache"), config.cache_gb * 1e9)

    @cached_property
    def _client(self) -> S3Client:
        # With the address and the keys all given, boto3 asks no other host for them.
        return boto3.Session().client(
            "s3",
            endpoint_url=self._endpoint,
            region_name=self._config.s3_region,
            aws_access_key_id=self._config.s3_access_key,
            aws_secret_access_key=self._config.s3_secret_key,
            config=Config(
                s3={"addressing_style": "path"},
                connect_timeout=5,
                retries={"mode": "standard", "total_max_attempts": 2},
                max_pool_connections=self._config.web_threads + 10,
                request_checksum_calculation="when_required",  # many stores lack the newer checksums
            ),
        )

    def check(self) -> None:
        super().check()
        with _speaking():
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def put_as(self, path: Path, key: str) -> None:
        with _speaking():
            for file in filter(Path.is_file, (path, *path.rglob("*"))):
                self._client.upload_file(str(file), self._bucket, str(Path(self._prefix, key, file.relative_to(path))))
        remove(path)

    def path(self, key: str, *, without: str = "") -> Path:
        copy = self._cache.pin(key)
        if copy.is_file():
            return copy
        wanted = {
            copy / name: item for name, item in self._members(key).items() if not fnmatchcase(name, without or "/")
        }
        with self._cache.filling(key) as draft:
            if missing := {file: item for file, item in wanted.items() if not file.exists()}:
                self._cache.make_room(sum(item["Size"] for item in missing.values()))
            for file, item in missing.items():
                self._download(item, draft)
                flush(draft)  # or a power cut could leave a damaged truth in its place
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(file)
        return copy

    def copy_out(self, key: str, target: Path) -> None:
        for name, item in self._members(key).items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            self._download(item, target / name)

    def delete(self, key: str) -> None:
        with _speaking():
            for item in list(self._objects(key)):
                self._client.delete_object(Bucket=self._bucket, Key=item["Key"])
        self._cache.forget(key)

    def listing(self) -> Iterator[tuple[str, float]]:
        keys = {
            "/".join(item["Key"].removeprefix(self._prefix).split("/")[:2]): item["LastModified"].timestamp()
            for item in self._objects("")
        }
        yield from keys.items()

    def send(self, key: str, name: str) -> Response:
        with _speaking():
            head = self._client.head_object(Bucket=self._bucket, Key=self._prefix + key)
        reader = cast(IO[bytes], _ObjectReader(self._client, self._bucket, self._prefix + key))
        response = attachment(reader, name, conditional=False, etag=head["ETag"].strip('"'))
        response.response = FileWrapper(reader, _BLOCK_BYTES)  # which can seek, unlike the web server's
        response.content_length, response.last_modified = head["ContentLength"], head["LastModified"]
        response.make_conditional(request, accept_ranges=True, complete_length=head["ContentLength"])
        return response

    def _objects(self, key: str) -> Iterator[ObjectTypeDef]:
        with _speaking():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + key):
                yield from (item for item in page.get("Contents", ()) if not item["Key"].endswith("/"))

    def _members(self, key: str) -> dict[str, ObjectTypeDef]:
        """Return a folder's objects by their paths inside it, or a file's one object under the empty path."""
        names = {item["Key"].removeprefix(self._prefix + key): item for item in self._objects(key)}
        members = {name[1:]: item for name, item in names.items() if name[:1] in ("", "/")}
        if not members:
            raise FileNotFoundError(errno.ENOENT, "The S3 store has no such file", key)
        return members

    def _download(self, item: ObjectTypeDef, target: Path) -> None:
        with _speaking(), target.open("wb") as file:
            self._client.download_fileobj(self._bucket, item["Key"], file)
        os.utime(target, (item["LastModified"].timestamp(),) * 2)


class _ObjectReader(io.RawIOBase):
    """An object as a file. Nothing is fetched before the first read, and that starts where `seek` has said."""

    def __init__(self, client: S3Client, bucket: str, name: str) -> None:
        self._client, self._bucket, self._name = client, bucket, name
        self._start = 0
        self._body: StreamingBody | None = None

    def seekable(self) -> bool:
        return self._body is None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._start = offset
        return offset

    def tell(self) -> int:
        return self._start

    def read(self, size: int = _BLOCK_BYTES) -> bytes:
        with _speaking():
            if self._body is None:
                part = {"Range": f"bytes={self._start}-"} if self._start else {}
                self._body = self._client.get_object(Bucket=self._bucket, Key=self._name, **part)["Body"]  # type: ignore[arg-type]
            return self._body.read(size)

    def close(self) -> None:
        if self._body is not None:
            self._body.close()
        super().close()


@contextmanager
def _speaking() -> Iterator[None]:
    """Raise the errors that a folder would."""
    try:
        yield
    except (ClientError, BotoCoreError, Boto3Error) as error:
        if isinstance(error, ClientError) and error.response["Error"].get("Code") in ("404", "NoSuchKey"):
            raise FileNotFoundError(errno.ENOENT, "The S3 store has no such file") from error
        raise StoreUnreachableError(f"The S3 store cannot be used: {error}") from error
