"""Training on Ray Train: a process group of workers, each running the same function."""

import tempfile
import uuid
from pathlib import Path
from typing import Any, TypeVar

import ray.train
import torch.distributed
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchTrainer, get_device

from pipeline.engines.ray.internals import without_process_group
from pipeline.workers.engine import TrainingFunction
from pipeline.workers.resources import Workers

T = TypeVar("T")
_RESTARTS = 2


def train_on_workers(function: TrainingFunction[T], workers: Workers, scratch: Path | None) -> T:
    """A failure restarts them all. With a `scratch` folder, they meet through a file in it."""

    def work() -> Any:
        context = ray.train.get_context()
        rank, size = context.get_world_rank(), context.get_world_size()
        if scratch:
            file = broadcast_from_rank_zero((scratch / uuid.uuid4().hex).as_uri())
            backend = "nccl" if workers.gpus else "gloo"
            torch.distributed.init_process_group(backend, file, rank=rank, world_size=size)
        return function(get_device(), rank, size)

    resources = {"CPU": workers.cpus} | ({"GPU": 1} if workers.gpus else {})
    with tempfile.TemporaryDirectory(prefix="actionmine-") as unused:
        trainer = TorchTrainer(
            work,
            torch_config=without_process_group() if scratch else None,
            scaling_config=ScalingConfig(
                num_workers=workers.count,
                use_gpu=bool(workers.gpus),
                resources_per_worker=resources,
            ),
            # Checkpoints go to the store, where a later run finds them. Ray keeps none.
            run_config=RunConfig(
                name=uuid.uuid4().hex,
                storage_path=unused,
                failure_config=FailureConfig(max_failures=_RESTARTS),
            ),
        )
        try:
            return trainer.fit().return_value  # type: ignore[attr-defined]
        except SystemExit:
            # Ray Train answers Ctrl-C by exiting with the status of a success.
            raise KeyboardInterrupt from None
