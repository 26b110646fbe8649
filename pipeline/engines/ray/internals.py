"""All that we use of Ray beyond its public API. Check this module after an upgrade."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

if TYPE_CHECKING:
    from ray.data import Dataset


@contextmanager
def environment_read_again() -> Iterator[None]:
    """Ray reads some variables on import, which the calling program may have done already."""
    before = ray_constants.ENABLE_RAY_CLUSTER, ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    AuthenticationTokenLoader.instance().reset_cache()
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER, ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = before
        AuthenticationTokenLoader.instance().reset_cache()


def start_in(folder: Path, **options: Any) -> None:
    ray.init(address="local", _temp_dir=str(folder), **options)


def blocks_as_they_finish(dataset: "Dataset") -> Iterator[Any]:
    """`iter_batches` would wait to prefetch, and would end at the block of a lost node."""
    for bundle in dataset.iter_internal_ref_bundles():
        yield from bundle.block_refs


def without_process_group() -> Any:
    """In place of a `TorchConfig`, whose group takes no `device_id` and always meets over TCP."""
    from ray.train.backend import Backend, BackendConfig

    class SharedGpus(Backend):
        share_cuda_visible_devices = True

    class NoGroup(BackendConfig):
        backend = "none"
        backend_cls = SharedGpus

    return NoGroup()
