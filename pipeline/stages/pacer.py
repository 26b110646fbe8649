"""The one pacer that all downloaders of a cluster ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.scraping.pacing import Pacer, SiteNews, Trouble, Turn


class SharedPacer:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def ask(self, host: str) -> Turn | None:
        return ray.get(self._actor.ask.remote(host))

    def report(self, host: str, turn: Turn, trouble: Trouble | None) -> bool:
        return ray.get(self._actor.report.remote(host, turn, trouble))

    def news(self) -> dict[str, SiteNews]:
        return ray.get(self._actor.news.remote())


@contextmanager
def shared_pacer(videos_per_hour: float | None, patience: float | None) -> Iterator[SharedPacer]:
    # Beside the driver, where the loss of a worker's node does not make it forget a pause.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    options: dict[str, Any] = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1}
    options |= {"scheduling_strategy": here, "enable_task_events": False}
    actor: Any = ray.remote(Pacer).options(**options).remote(videos_per_hour, patience)
    try:
        yield SharedPacer(actor)
    finally:
        ray.kill(actor)
