"""An object that all the workers of a run call, as an actor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar, cast

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

T = TypeVar("T")


@contextmanager
def as_actor(target: T, restart: bool) -> Iterator[T]:
    # Beside the driver, where the loss of a worker's node does not make it forget.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    options: dict[str, Any] = {"scheduling_strategy": here, "enable_task_events": False}
    if restart:
        options |= {"max_restarts": -1, "max_task_retries": -1}
    actor: Any = ray.remote(_Holder).options(num_cpus=0, **options).remote(target)
    try:
        yield cast(T, _StandIn(actor, type(target)))
    finally:
        ray.kill(actor)


class _Holder:
    def __init__(self, target: object) -> None:
        self._target = target

    def call(self, method: str, *arguments: object) -> Any:
        return getattr(self._target, method)(*arguments)


class _StandIn:
    """Has the object's methods. It does not wait for those that return nothing."""

    def __init__(self, actor: Any, kind: type) -> None:
        self._actor, self._kind = actor, kind

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        send = partial(self._actor.call.remote, name)
        if getattr(self._kind, name).__annotations__["return"] is None:
            return send
        return lambda *arguments: ray.get(send(*arguments))
