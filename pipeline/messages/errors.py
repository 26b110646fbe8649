"""The one error that users see, and helpers for its messages."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from pydantic import ValidationError

from pipeline.messages.redaction import redact


class ActionmineError(Exception):
    """Bad input or a failed run. The message names the cause and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def no_video_succeeded(failures: Mapping[str, str]) -> ActionmineError:
    video, reason = next(iter(failures.items()))
    return ActionmineError(f"No video succeeded. {video} failed: {reason}")


def some_of(names: Collection[str], limit: int = 5) -> str:
    shown = ", ".join(islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def first_problem(error: ValidationError) -> str:
    """Where and what the first fault is, in one line."""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], str | int | float) and problem["type"] != "value_error":
        message += f", not {problem['input']!r:.60}"
    return f"{place}: {message}" if place else message
