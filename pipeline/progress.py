"""Notes and progress for the person who is watching, on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from datetime import timedelta
from typing import TextIO

from rich import progress
from rich.console import Console

_LINE_EVERY_SECONDS = 15

SetProgress = Callable[[float, str], None]
"""Takes how much is done, and a detail to show beside it."""


def _console_on(file: TextIO) -> Console:
    return Console(file=file, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Reporter:
    def __init__(self) -> None:
        self._console = _console_on(sys.stderr)

    def say(self, message: str) -> None:
        self._console.print(message)

    @contextmanager
    def alone(self, log: TextIO) -> Iterator[None]:
        """Inside, all other output of this process goes to the log, that of C++ code too."""
        with ExitStack() as stack:
            if self._console.file is sys.__stderr__:
                stack.callback(setattr, self, "_console", self._console)
                own = stack.enter_context(os.fdopen(os.dup(2), "w", errors="backslashreplace"))
                self._console = _console_on(own)
            for stream in filter(None, [sys.__stdout__, sys.__stderr__]):
                stream.flush()
                original = os.dup(stream.fileno())
                stack.callback(os.close, original)
                stack.callback(os.dup2, original, stream.fileno())
                stack.callback(stream.flush)
                os.dup2(log.fileno(), stream.fileno())
            stack.enter_context(redirect_stdout(log))
            stack.enter_context(redirect_stderr(log))
            yield

    @contextmanager
    def progress(self, step: str, total: int, unit: str) -> Iterator[SetProgress]:
        """A bar with an estimate on a terminal; elsewhere, a line now and then."""
        bar = progress.Progress(
            progress.TextColumn(step, markup=False),
            progress.BarColumn(bar_width=20),
            progress.MofNCompleteColumn(),
            progress.TextColumn(unit),
            progress.TimeElapsedColumn(),
            progress.TextColumn("left"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            speed_estimate_period=3600,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_terminal,
        )
        task = bar.add_task("", total=total)
        last_line, last_done = time.monotonic(), 0.0

        def set_progress(done: float, detail: str) -> None:
            nonlocal last_line, last_done
            bar.update(task, completed=done, description=detail)
            if bar.disable and time.monotonic() - last_line >= _LINE_EVERY_SECONDS:
                # The estimate changes only with the count.
                left = bar.tasks[0].time_remaining if done != last_done else None
                last_line, last_done = time.monotonic(), done
                estimate = f"about {timedelta(seconds=left)} left" if left else ""
                parts = [f"{step}: {done:,.0f} of {total:,} {unit}", detail, estimate]
                self.say(", ".join(filter(None, parts)))

        with bar:
            yield set_progress
