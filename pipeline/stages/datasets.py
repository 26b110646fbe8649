"""What the Ray Data stages share: sending items through pools of actors, once."""

import uuid
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import ray.data
from ray.data import ActorPoolStrategy, DataContext
from ray.exceptions import RayError

_FAILED_STARTS = 5


class Pool(NamedTuple):
    worker: type
    """Is called with a table of one item, and yields tables."""
    arguments: tuple[Any, ...]
    size: int
    cpus: float
    gpus: int = 0
    threads: int = 1
    resources: dict[str, float] | None = None


def run_pools(items: Sequence[pa.Table], *pools: Pool) -> Generator[pa.Table]:
    """The last pool's rows, one by one as they finish. The items of a worker that dies give none.

    Ray's own retries would wait for ever for a node that is gone, and repeat a deadly item.
    """
    dataset = ray.data.from_blocks(list(items))
    context: DataContext = dataset.context
    context.enable_progress_bars = False
    context.target_max_block_size = 1
    context.max_errored_blocks = -1
    context.max_consecutive_actor_init_deaths = _FAILED_STARTS * max(pool.size for pool in pools)
    # A long video or a slow site may give no row for hours.
    context.execution_no_progress_timeout_s = -1
    actors: list[str] = []

    def new_actor() -> dict[str, Any]:
        actors.append(uuid.uuid4().hex)
        return {"name": actors[-1], "max_restarts": 0, "max_task_retries": 0}

    for pool in pools:
        dataset = dataset.map_batches(
            pool.worker,
            fn_constructor_args=pool.arguments,
            compute=ActorPoolStrategy(
                size=pool.size,
                max_concurrent_calls_per_actor=pool.threads,
                # An item that waited in one actor's queue could have run on another.
                max_tasks_in_flight_per_actor=pool.threads,
                enable_true_multi_threading=True,
            ),
            # Ray refuses to give a GPU to a stage without a batch size.
            batch_size=1,
            batch_format="pyarrow",
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
            resources=pool.resources,
            ray_remote_args_fn=new_actor,
        )
    try:
        # `iter_batches` would wait to prefetch.
        for reference in (
            r for part in dataset.iter_internal_ref_bundles() for r in part.block_refs
        ):
            with suppress(RayError):
                block = ray.get(reference).replace_schema_metadata()
                yield from (block.slice(index, 1) for index in range(len(block)))
    finally:
        # Ray keeps an actor, and its cores, while anything still refers to one of its results.
        for name in actors:
            with suppress(ValueError, RayError):
                ray.kill(ray.get_actor(name))
