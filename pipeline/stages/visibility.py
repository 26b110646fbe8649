"""Whether every node of a cluster sees the driver's files."""

import uuid
from collections.abc import Iterable
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.errors import ActionmineError, some_of
from pipeline.store.storage import LocalStorage, Storage


def require_seen_everywhere(storage: Storage, files: Iterable[str]) -> None:
    if isinstance(storage, LocalStorage):
        # A new file, since another node may have a folder of the same name.
        key = f".probe-{uuid.uuid4().hex}"
        storage.put(key, b"")
        try:
            _require(f"{storage.location}/{key}", f"The store {storage.location}", "store")
        finally:
            storage.delete(key)
    for file in files:
        _require(file, file, "source")


def _require(path: str, name: str, role: str) -> None:
    exists = ray.remote(num_cpus=0)(lambda: Path(path).exists())
    answers = {
        exists.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote(): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    }
    if blind := [address for answer, address in answers.items() if not ray.get(answer)]:
        raise ActionmineError(
            f"{name} cannot be seen from every node of the cluster: not from {some_of(blind)}. "
            f"Use an s3:// {role}, or a disk that all nodes mount at that path."
        )
