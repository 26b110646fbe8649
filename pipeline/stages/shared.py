"""The one pacer and the one meter of a run, as actors that all its workers call."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import Any, cast

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.monitoring.meter import Meter
from pipeline.monitoring.recording import activity_so_far, recording
from pipeline.scraping.pacing import Pacer, Pacing
from pipeline.store.activity import Command
from pipeline.store.store import Store


@contextmanager
def shared_pacer(videos_per_hour: float | None, patience: float | None) -> Iterator[Pacing]:
    restarts = {"max_restarts": -1, "max_task_retries": -1}
    with _actor(Pacer, videos_per_hour, patience, **restarts) as actor:
        yield cast(Pacing, _StandIn(actor, awaited={"ask", "report", "news"}))


@contextmanager
def shared_meter(store: Store, command: Command) -> Iterator[Meter]:
    """Its figures go into the store. No worker waits for it, or fails with it."""
    before = activity_so_far(store, command)
    with _actor(Meter, before) as actor:
        meter = cast(Meter, _StandIn(actor, awaited={"read"}))
        with recording(store, command, meter, before):
            yield meter


@contextmanager
def _actor(kind: type, *arguments: object, **options: Any) -> Iterator[Any]:
    # Beside the driver, where the loss of a worker's node does not make it forget.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    options |= {"num_cpus": 0, "scheduling_strategy": here, "enable_task_events": False}
    actor: Any = ray.remote(kind).options(**options).remote(*arguments)
    try:
        yield actor
    finally:
        ray.kill(actor)


class _StandIn:
    """Has the methods of an actor's class."""

    def __init__(self, actor: Any, awaited: Container[str]) -> None:
        self._actor, self._awaited = actor, awaited

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        send = getattr(self._actor, name).remote
        return (lambda *arguments: ray.get(send(*arguments))) if name in self._awaited else send
