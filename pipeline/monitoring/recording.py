"""Copying a meter's figures into the store while a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pipeline.errors import ActionmineError
from pipeline.monitoring.meter import Meter
from pipeline.records import now
from pipeline.repeating import every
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
    ending = dict[str, object](running=False, paused_sites={})

    def save(**changes: object) -> None:
        changes = {"succeeded_at": before.succeeded_at} | changes
        put_activity(store, command, meter.read().model_copy(update=changes))

    with every(EVERY_SECONDS, save, last=lambda: save(**ending), wait_seconds=_LAST_WRITE_SECONDS):
        yield
        ending |= {"succeeded_at": now(), "queues": {}}
