"""What every operation runs inside: checked arguments, one reporter, and at most one Ray."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

from pydantic import ValidationError, validate_call

from pipeline.errors import ActionmineError, first_problem
from pipeline.paths import check_not_an_input, user_path
from pipeline.progress import Reporter
from pipeline.records import Record
from pipeline.stages.cluster import Cluster

P = ParamSpec("P")
R = TypeVar("R", bound="Result")


class Result(Record):
    def summary(self) -> str:
        """What the command line prints without `--json`."""
        raise NotImplementedError

    def exit_status(self) -> int:
        return 0


class Session(NamedTuple):
    reporter: Reporter
    cluster: Cluster


_current: ContextVar[Session | None] = ContextVar("session", default=None)


@contextmanager
def open_session(verbose: bool = False) -> Iterator[None]:
    """Operations inside share it, so that `refresh` starts Ray once for all its steps."""
    with ExitStack() as exits:
        if _current.get() is None:
            reporter = Reporter()
            token = _current.set(Session(reporter, Cluster(exits, reporter, verbose)))
            exits.callback(_current.reset, token)
        yield


def session() -> Session:
    current = _current.get()
    assert current is not None, "not inside an operation"
    return current


def operation(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            if isinstance(output := kwargs.get("output"), str | Path):
                inputs = [*args, *(value for name, value in kwargs.items() if name != "output")]
                check_not_an_input(user_path(output), inputs)
            with open_session():
                return validate_call(function)(*args, **kwargs)
        except ValidationError as error:
            name, _, fault = first_problem(error).partition(": ")
            flag = f"--{name.partition('.')[0].replace('_', '-')}: " if fault else ""
            raise ActionmineError(f"Wrong setting. {flag}{fault or name}.") from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise ActionmineError(f"{place}{error.strerror or error}") from error

    return run
