"""Whole objects by key, in a folder or under an S3 prefix. Every write is atomic."""

import os
import uuid
from pathlib import Path
from typing import IO, Protocol

from pipeline.errors import ActionmineError


class Storage(Protocol):
    location: str

    def read(self, key: str) -> bytes | None:
        """The object, or None if there is none."""

    def open(self, key: str) -> IO[bytes]:
        """The object, for reading parts of it."""

    def put(self, key: str, data: bytes) -> None: ...

    def create(self, key: str, data: bytes) -> bool:
        """Write only if the key is free, and say whether it was."""

    def delete(self, key: str) -> None: ...

    def names(self, folder: str) -> list[str]:
        """The sorted keys below a folder, relative to it."""


def open_storage(location: str | os.PathLike[str]) -> Storage:
    location = os.fspath(location)
    if location.startswith("s3://"):
        from pipeline.store.s3 import S3Storage

        return S3Storage(location)
    if "://" in location or not location:
        raise ActionmineError(f"A store is a folder or an s3:// prefix, not {location!r}.")
    return LocalStorage(Path(location))


class LocalStorage:
    def __init__(self, root: Path) -> None:
        # Absolute, because Ray's workers run in another directory.
        self._root = root.expanduser().resolve()
        self.location = str(self._root)
        if self._root.is_file():
            raise ActionmineError(f"{root} is a file, but a store is a folder.")

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None

    def open(self, key: str) -> IO[bytes]:
        return (self._root / key).open("rb")

    def put(self, key: str, data: bytes) -> None:
        self._publish(key, data, replace=True)

    def create(self, key: str, data: bytes) -> bool:
        try:
            self._publish(key, data, replace=False)
        except FileExistsError:
            return False
        return True

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        top = self._root / folder
        files = (path for path in top.rglob("[!.]*") if path.is_file())
        return sorted(path.relative_to(top).as_posix() for path in files)

    def _publish(self, key: str, data: bytes, *, replace: bool) -> None:
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            (os.replace if replace else os.link)(draft, path)
        finally:
            draft.unlink(missing_ok=True)
