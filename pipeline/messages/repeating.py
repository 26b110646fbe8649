"""Calling a function now and then, beside the work that it reports on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def every(
    seconds: float,
    call: Callable[[], None],
    *,
    last: Callable[[], None] = lambda: None,
    wait_seconds: float = 5,
) -> Iterator[None]:
    """Makes the calls on one thread, and `last` at the end. No failure there stops the work."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            with suppress(Exception):
                call()
        with suppress(Exception):
            last()

    repeating = threading.Thread(target=repeat, daemon=True)
    repeating.start()
    try:
        yield
    finally:
        done.set()
        # A call may be using Ray, which stops next; or a store that is away, so not for ever.
        repeating.join(wait_seconds)
