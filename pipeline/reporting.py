"""Notes and progress for the person who is watching, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress
from rich.console import Console

_LINE_EVERY_SECONDS = 15

SetProgress = Callable[[float, str], None]
"""Takes how much is done, and a detail to show beside it."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


class Reporter:
    def __init__(self) -> None:
        # Bound now, because `sys.stderr` leads to a log file while Ray runs.
        self._console = Console(
            file=sys.stderr, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def say(self, message: str) -> None:
        self._console.print(message)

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
        last_line = time.monotonic()

        def set_progress(done: float, detail: str) -> None:
            nonlocal last_line
            bar.update(task, completed=done, description=detail)
            if bar.disable and time.monotonic() - last_line >= _LINE_EVERY_SECONDS:
                last_line = time.monotonic()
                left = bar.tasks[0].time_remaining
                estimate = f"about {timedelta(seconds=left)} left" if left else ""
                parts = [f"{step}: {done:,.0f} of {total:,} {unit}", detail, estimate]
                self.say(", ".join(filter(None, parts)))

        with bar:
            yield set_progress
