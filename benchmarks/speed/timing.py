"""Timing, and the rows of the speed table."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any, NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str = ""
    ratio: str = ""


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(*works: Callable[[], object], rounds: int) -> list[float]:
    """They take turns, so that a change in the machine's speed falls on all alike."""
    times = [[seconds_of(work) for work in works] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def total_seconds(works: Sequence[Callable[[Any], object]], items: Sequence[Any]) -> list[float]:
    """They take turns on each item. The first item only warms them up."""
    times = [[seconds_of(partial(work, item)) for work in works] for item in items]
    return [sum(column) for column in zip(*times[1:], strict=True)]
