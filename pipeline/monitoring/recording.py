"""Copying a meter's figures into the store while a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pipeline.messages.errors import ActionmineError
from pipeline.messages.repeating import every
from pipeline.monitoring.meter import Meter
from pipeline.schema.records import now
from pipeline.store.activity import Activity, Command, put_activity, read_activity
from pipeline.store.store import Store
from pipeline.workers.engine import Engine

EVERY_SECONDS = 3.0
_LAST_WRITE_SECONDS = 10


@contextmanager
def recorded_meter(engine: Engine, store: Store, command: Command) -> Iterator[Meter]:
    """The one meter of a run. No worker waits for it, or fails with it."""
    before = Activity()
    # A damaged record only costs the counters, and must not stop the work.
    with suppress(ActionmineError):
        before = read_activity(store, command)
    ending: dict[str, object] = {"running": False, "paused_sites": {}}

    def save(**changes: object) -> None:
        changes = {"succeeded_at": before.succeeded_at} | changes
        put_activity(store, command, meter.read().model_copy(update=changes))

    with (
        engine.shared(Meter(before)) as meter,
        every(EVERY_SECONDS, save, last=lambda: save(**ending), wait_seconds=_LAST_WRITE_SECONDS),
    ):
        yield meter
        ending |= {"succeeded_at": now(), "queues": {}}
