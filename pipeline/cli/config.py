"""Settings from a TOML file: at the top for all commands, or in one command's table."""

import inspect
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pipeline.cli.commands import COMMANDS
from pipeline.errors import ActionmineError, did_you_mean
from pipeline.textfiles import read_text


def read_settings(path: Path, command: tuple[str, ...]) -> dict[str, Any]:
    """The file's settings for one command, under the names of its flags."""
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ActionmineError(f"{path} is not valid TOML: {error}") from None
    except OSError as error:
        raise ActionmineError(f"{path}: {error.strerror}") from None
    _check(table, (), path)
    settings: dict[str, Any] = {}
    for depth in range(len(command) + 1):
        settings |= {_flag(key): v for key, v in table.items() if not isinstance(v, dict)}
        inner = table.get(command[depth]) if depth < len(command) else None
        table = inner if isinstance(inner, dict) else {}
    return {flag: value for flag, value in settings.items() if flag in _flags_below(command)}


def _check(table: Mapping[str, Any], words: tuple[str, ...], path: Path) -> None:
    """A misspelt setting is an error, even in another command's table."""
    for key, value in table.items():
        if isinstance(value, dict):
            if not _flags_below((*words, key)):
                raise ActionmineError(f"{path}: there is no command {' '.join((*words, key))!r}.")
            _check(value, (*words, key), path)
        elif _flag(key) not in _flags_below(words):
            where = f" for {' '.join(words)}" if words else ""
            hint = did_you_mean(_flag(key), _flags_below(words))
            raise ActionmineError(f"{path}: there is no setting {key!r}{where}.{hint}")


def _flags_below(words: tuple[str, ...]) -> Collection[str]:
    return {
        _flag(name)
        for command, function in COMMANDS.items()
        if command[: len(words)] == words
        for name in inspect.signature(function).parameters
    }


def _flag(name: str) -> str:
    return name.lower().replace("_", "-")
