"""What the Ray Data stages share."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import ray.data
from ray.data import DataContext, Dataset

from pipeline.stages.resources import Workers

# By default Ray would rerun a task that kills its actor for ever.
BOUNDED_RETRIES = {"max_restarts": -1, "max_task_retries": 2}


def dataset_of(tasks: list[pa.Table]) -> Dataset:
    """A data set with a block for each task, whose rows then travel on one by one."""
    dataset = ray.data.from_blocks(tasks)
    context: DataContext = dataset.context
    context.enable_progress_bars = False
    context.target_max_block_size = 1
    # A long video or a slow site may give no row for hours.
    context.execution_no_progress_timeout_s = -1
    return dataset


def reserved_by(workers: Workers) -> dict[str, Any]:
    return {"num_cpus": workers.cpus, "num_gpus": workers.gpus}


def finished_rows(dataset: Dataset) -> Iterator[pa.Table]:
    """Each block as soon as it is there; `iter_batches` would wait to prefetch."""
    for bundle in dataset.iter_internal_ref_bundles():
        yield from (block for block in ray.get(bundle.block_refs) if len(block))
