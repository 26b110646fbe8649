"""Temporary folders that do not pile up when their processes are killed."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Short, since Ray's sockets go into one of these folders.
_PREFIX = "am-"
_LOCK = ".actionmine-scratch"


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """Making one also deletes those whose owners have died."""
    _sweep(Path(parent or tempfile.gettempdir()))
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with (folder / ".unlocked").open("wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Named only now, so that no sweep finds it free.
            (folder / ".unlocked").rename(folder / _LOCK)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _sweep(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), (folder / _LOCK).open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)
