"""Storage under an S3 prefix. Credentials and endpoint come from boto3's usual settings."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, cast

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from pipeline.errors import ActionmineError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# A shard's small columns and its footer are at its end, so one request usually covers them.
_TAIL_BYTES = 64 * 1024


class S3Storage:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""

    def __reduce__(self) -> tuple[Any, ...]:
        return S3Storage, (self.location,)

    @cached_property
    def _client(self) -> "S3Client":
        config = Config(retries={"mode": "standard"}, connect_timeout=10, max_pool_connections=32)
        return boto3.Session().client("s3", config=config)

    @contextmanager
    def _request(self, ignored_code: str | None = None) -> Iterator["S3Client"]:
        try:
            yield self._client
        except (ClientError, BotoCoreError) as error:
            if not (isinstance(error, ClientError) and _code(error) == ignored_code):
                raise ActionmineError(f"Cannot use {self.location}: {error}") from error

    def read(self, key: str) -> bytes | None:
        with self._request("NoSuchKey") as s3:
            return s3.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
        return None

    def read_range(self, key: str, span: str) -> tuple[bytes, int]:
        """The bytes of an HTTP range such as `0-99` or `-100`, and the whole object's size."""
        with self._request() as s3:
            part = s3.get_object(Bucket=self._bucket, Key=self._prefix + key, Range=f"bytes={span}")
            return part["Body"].read(), int(part["ContentRange"].rpartition("/")[2])

    def open(self, key: str) -> IO[bytes]:
        return cast(IO[bytes], _RangeReader(self, key))

    def put(self, key: str, data: bytes) -> None:
        with self._request() as s3:
            s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def create(self, key: str, data: bytes) -> bool:
        with self._request("PreconditionFailed") as s3:
            s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, IfNoneMatch="*")
            return True
        # A retried request fails on the object that its own first attempt wrote.
        return self.read(key) == data

    def delete(self, key: str) -> None:
        with self._request() as s3:
            s3.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def names(self, folder: str) -> list[str]:
        prefix = f"{self._prefix}{folder}/" if folder else self._prefix
        with self._request() as s3:
            pages = s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
            keys = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
        return sorted(key.removeprefix(prefix) for key in keys)


def _code(error: ClientError) -> str:
    return error.response["Error"]["Code"]


class _RangeReader(io.RawIOBase):
    def __init__(self, storage: S3Storage, key: str) -> None:
        self._storage, self._key = storage, key
        self._tail, self._size = storage.read_range(key, f"-{_TAIL_BYTES}")
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        self._position = end = self._size if size < 0 else min(self._size, start + size)
        tail_start = self._size - len(self._tail)
        if start >= tail_start or start >= end:
            return self._tail[start - tail_start : end - tail_start]
        return self._storage.read_range(self._key, f"{start}-{end - 1}")[0]
