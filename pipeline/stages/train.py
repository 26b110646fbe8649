"""Training on Ray Train: a process group of workers, each running the same job."""

import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train._internal.utils import get_address_and_port
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from pipeline.monitoring.meter import Meter
from pipeline.stages.resources import Workers
from pipeline.store.models import find_model
from pipeline.training.job import HopelessJob, Job

_RESTARTS = 2


def train_on_ray(job: Job, workers: Workers, scratch: Path | None, meter: Meter) -> None:
    def work() -> HopelessJob | None:
        import torch
        from ray.train.torch import get_device

        from pipeline.training.worker import train_model

        # A worker may have died after the first one had stored the model.
        if find_model(job.store, job.name) is None:
            torch.set_num_threads(workers.threads)
            context = ray.train.get_context()
            rank, size = context.get_world_rank(), context.get_world_size()
            try:
                train_model(job, get_device(), rank, size, meter=meter)
            except HopelessJob as error:
                # If it were raised, Ray would start the job again.
                return error
        return None

    if error := run_on_workers(work, workers, scratch):
        raise error


def run_on_workers(work: Callable[[], Any], workers: Workers, scratch: Path | None) -> Any:
    """Gives the first worker's result. NCCL on GPUs, gloo on CPUs. A failure restarts them all."""
    with tempfile.TemporaryDirectory(prefix="actionmine-") as unused:
        trainer = DataParallelTrainer(
            work,
            backend_config=_GroupConfig("nccl" if workers.gpus else "gloo", scratch),
            scaling_config=ScalingConfig(
                num_workers=workers.count,
                use_gpu=bool(workers.gpus),
                resources_per_worker={"CPU": workers.cpus} | ({"GPU": 1} if workers.gpus else {}),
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


@dataclass
class _GroupConfig(BackendConfig):
    """In place of Ray's `TorchConfig`, whose import of torch costs the driver half a gigabyte."""

    backend: str
    folder: Path | None
    """Workers on one machine meet through a file. Torch's TCP store listens on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _Group


class _Group(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if backend_config.folder:
            meeting_place = (backend_config.folder / uuid.uuid4().hex).as_uri()
        else:
            host, port = worker_group.execute_single(0, get_address_and_port)
            meeting_place = f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
        size = len(worker_group)
        joining = [
            worker_group.execute_single_async(
                rank, _join, backend_config.backend, meeting_place, rank, size
            )
            for rank in range(size)
        ]
        ray.get(joining)


def _join(backend: str, meeting_place: str, rank: int, size: int) -> None:
    import torch.distributed

    torch.distributed.init_process_group(backend, meeting_place, rank=rank, world_size=size)
