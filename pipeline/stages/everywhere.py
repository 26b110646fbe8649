"""Running a function on each node that can do work."""

from collections.abc import Callable
from typing import Any, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

T = TypeVar("T")


def run_on_each_node(with_gpus: Callable[[], T], without: Callable[[], T]) -> dict[str, T]:
    """The answers by the nodes' addresses. It reserves nothing, so a busy cluster answers too."""
    call: Any = ray.remote(num_cpus=0)(lambda function: function())
    answers = {
        node["NodeManagerAddress"]: call.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote(with_gpus if node["Resources"].get("GPU") else without)
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    }
    return {address: ray.get(answer) for address, answer in answers.items()}
