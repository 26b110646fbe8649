"""Labeling on Ray Data: a pool of actors turns feature shards into label shards."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import pyarrow as pa

from pipeline.errors import ActionmineError
from pipeline.monitoring.meter import Meter
from pipeline.stages.datasets import Pool, run_pools
from pipeline.stages.resources import Workers
from pipeline.store.models import ModelCard
from pipeline.store.store import Store


class Label:
    def __init__(
        self, store: Store, card: ModelCard, precision: str, threads: int, meter: Meter
    ) -> None:
        import torch

        from pipeline.inference.detector import Detector

        self._detector, self._meter = Detector(store, card, precision), meter
        torch.set_num_threads(threads)

    def __call__(self, shards: pa.Table) -> Iterator[pa.Table]:
        for shard in shards["shard"].to_pylist():
            problem = ""
            try:
                self._detector.label_shard(shard, self._meter)
            except Exception as error:
                # As a row, since a task that raises is only dropped.
                is_ours = isinstance(error, ActionmineError)
                problem = str(error) if is_ours else f"Labeling {shard} failed: {error!r}"
            yield pa.table({"shard": [shard], "problem": [problem]})


def label_shards(
    store: Store,
    card: ModelCard,
    shards: Sequence[str],
    precision: str,
    workers: Workers,
    meter: Meter,
) -> Iterator[str]:
    """Each shard's name, once its labels are in the store. Those of a dying worker are left out."""
    arguments = (store, card, precision, workers.threads, meter)
    pool = Pool(Label, arguments, workers.count, workers.cpus, workers.gpus)
    with closing(run_pools([pa.table({"shard": [shard]}) for shard in shards], pool)) as rows:
        for row in rows:
            if problem := row["problem"][0].as_py():
                raise ActionmineError(problem)
            yield row["shard"][0].as_py()
