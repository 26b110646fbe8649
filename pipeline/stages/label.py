"""Labeling on Ray Data: a pool of actors turns feature shards into label shards."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from ray.data import ActorPoolStrategy

from pipeline.stages.datasets import BOUNDED_RETRIES, dataset_of, finished_rows, reserved_by
from pipeline.stages.resources import Workers
from pipeline.store.models import ModelCard
from pipeline.store.store import Store


class Label:
    def __init__(self, store: Store, card: ModelCard, precision: str, threads: int) -> None:
        import torch

        from pipeline.inference.detector import Detector

        self._detector = Detector(store, card, precision)
        torch.set_num_threads(threads)

    def __call__(self, shards: pa.Table) -> pa.Table:
        for shard in shards["shard"].to_pylist():
            self._detector.label_shard(shard)
        return shards


def label_shards(
    store: Store, card: ModelCard, shards: Sequence[str], precision: str, workers: Workers
) -> Iterator[str]:
    """Each shard's name, once its labels are in the store."""
    options: dict[str, Any] = BOUNDED_RETRIES | reserved_by(workers)
    dataset = dataset_of([pa.table({"shard": [shard]}) for shard in shards]).map_batches(
        Label,
        fn_constructor_args=(store, card, precision, workers.threads),
        compute=ActorPoolStrategy(size=workers.count, max_tasks_in_flight_per_actor=1),
        batch_size=None,
        batch_format="pyarrow",
        **options,
    )
    for block in finished_rows(dataset):
        yield from block["shard"].to_pylist()
