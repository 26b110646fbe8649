"""The scrape on Ray Data: a pool of downloaders feeds a pool of encoders."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from ray.data import ActorPoolStrategy

from pipeline.scraping.fetching import Fetched, fetch
from pipeline.sources.ids import Video
from pipeline.stages.datasets import BOUNDED_RETRIES, dataset_of, finished_rows, reserved_by
from pipeline.stages.resources import DOWNLOADER_CPUS, Workers
from pipeline.store.features import Attempt
from pipeline.store.space import FeatureSpace
from pipeline.video.failures import Reason

_DOWNLOADS_PER_ACTOR = 16
_MOST_VIDEOS_PER_TASK = 32


class Download:
    def __init__(self, min_side: int) -> None:
        self._min_side = min_side

    def __call__(self, videos: pa.Table) -> Iterator[pa.Table]:
        for row in videos.to_pylist():
            yield fetch(Video(**row), self._min_side).to_table()


class Encode:
    def __init__(self, space: FeatureSpace, precision: str, threads: int) -> None:
        # Imported here, so that the downloaders do without torch.
        from pipeline.scraping.encoding import VideoEncoder

        self._encoder = VideoEncoder(space, precision, threads)
        self._dimension = space.dimension

    def __call__(self, fetched: pa.Table) -> Iterator[pa.Table]:
        for row in fetched.to_pylist():
            yield self._encoder.encode(Fetched(**row)).to_table(self._dimension)


def scrape_videos(
    videos: Sequence[Video], space: FeatureSpace, precision: str, encoders: Workers, downloads: int
) -> Iterator[pa.Table]:
    """A shard's row for each video, exactly once, in the order in which they finish."""
    assert space.preprocessing
    per_task = min(_MOST_VIDEOS_PER_TASK, math.ceil(len(videos) / (16 * downloads)))
    table = pa.table(list(zip(*videos, strict=True)), names=list(Video._fields))
    tasks = [
        table.take(list(range(first, min(first + per_task, len(videos)))))
        for first in range(0, len(videos), per_task)
    ]
    dataset = dataset_of(tasks)
    # A task that has used up its retries is dropped, and its videos get their rows below.
    dataset.context.max_errored_blocks = -1
    downloaders = min(encoders.count, math.ceil(downloads / _DOWNLOADS_PER_ACTOR))
    shared: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow", **BOUNDED_RETRIES}
    dataset = dataset.map_batches(
        Download,
        fn_constructor_args=(space.preprocessing.resize,),
        compute=_threaded_pool(downloaders, math.ceil(downloads / downloaders)),
        num_cpus=min(DOWNLOADER_CPUS, encoders.cpus / 3),
        **shared,
    ).map_batches(
        Encode,
        fn_constructor_args=(space, precision, encoders.threads),
        # A GPU needs many decoders. On a CPU, a second video fills the gap while FFmpeg starts.
        compute=_threaded_pool(encoders.count, max(2, encoders.threads * encoders.gpus)),
        **shared | reserved_by(encoders),
    )
    waiting = {video.id: video for video in videos}
    for block in finished_rows(dataset):
        for index, video_id in enumerate(block["id"].to_pylist()):
            if waiting.pop(video_id, None):
                yield block.slice(index, 1).replace_schema_metadata()
    for video in waiting.values():
        lost = Attempt(*video, reason=Reason.CRASHED.value, message="Its worker died each time.")
        yield lost.to_table(space.dimension)


def _threaded_pool(size: int, threads: int) -> ActorPoolStrategy:
    return ActorPoolStrategy(
        size=size,
        max_concurrent_calls_per_actor=threads,
        # A task that waited in one actor's queue could have run on another.
        max_tasks_in_flight_per_actor=threads,
        enable_true_multi_threading=True,
    )
