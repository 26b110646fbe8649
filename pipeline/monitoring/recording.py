"""Copying a meter's figures into the store while a command runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pipeline.errors import ActionmineError
from pipeline.monitoring.meter import Meter
from pipeline.records import now
from pipeline.store.activity import Activity, Command, put_activity, read_activity
from pipeline.store.store import Store

EVERY_SECONDS = 3.0
_LAST_WRITE_SECONDS = 10


def activity_so_far(store: Store, command: Command) -> Activity:
    """A damaged record only costs the counters, and must not stop the work."""
    with suppress(ActionmineError):
        return read_activity(store, command)
    return Activity()


@contextmanager
def recording(store: Store, command: Command, meter: Meter, before: Activity) -> Iterator[None]:
    done, ending = threading.Event(), dict[str, object](running=False, paused_sites={})

    def save(**changes: object) -> None:
        # No fault of the monitoring may stop the work.
        with suppress(Exception):
            changes = {"succeeded_at": before.succeeded_at} | changes
            put_activity(store, command, meter.read().model_copy(update=changes))

    def keep_saving() -> None:
        while not done.wait(EVERY_SECONDS):
            save()
        save(**ending)

    # A daemon, so that a store that is away does not hold up the exit.
    saving = threading.Thread(target=keep_saving, daemon=True)
    saving.start()
    try:
        yield
        ending |= {"succeeded_at": now(), "queues": {}}
    finally:
        done.set()
        saving.join(_LAST_WRITE_SECONDS)
