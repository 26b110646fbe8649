"""The paths that users name: where they lead, and whether a result may go there."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pipeline.messages.errors import ActionmineError


def user_path(name: str | Path) -> Path:
    """`Path.expanduser` raises on `~data`, which is a typo or a file's own name."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def check_not_an_input(output: Path, arguments: Iterable[object]) -> None:
    for argument in arguments:
        if isinstance(argument, list):
            check_not_an_input(output, argument)
        elif isinstance(argument, str | Path):
            with suppress(OSError, ValueError):
                if output.is_file() and output.samefile(user_path(argument)):
                    raise ActionmineError(f"--output would overwrite {argument}, an input.")


def check_writable(path: Path) -> None:
    """For an output that takes long to compute."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ActionmineError(f"Cannot write a file at {path}.")


def write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
