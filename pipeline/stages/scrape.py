"""The scrape on Ray Data: a pool of downloaders feeds a pool of encoders."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from ray.data import ActorPoolStrategy

from pipeline.errors import ActionmineError
from pipeline.scraping.fetching import Fetched, Fetcher
from pipeline.sources.ids import Video
from pipeline.stages.datasets import dataset_of, finished_rows, reserved_by
from pipeline.stages.resources import DOWNLOADER_CPUS, Workers
from pipeline.store.space import FeatureSpace
from pipeline.video.failures import Reason
from pipeline.video.limits import Limits

_DOWNLOADS_PER_ACTOR = 16
_SCHEMA = pa.schema(dict.fromkeys(Video._fields, pa.string()))
# A task that has used up its retry is dropped, and a later pass takes its video.
_EACH_STEP: dict[str, Any] = {
    "batch_size": None,
    "batch_format": "pyarrow",
    "max_restarts": -1,
    "max_task_retries": 1,
}


class Download:
    def __init__(self, fetcher: Fetcher, final_dimension: int | None) -> None:
        """With a dimension no encoder follows, and the rows are a shard's."""
        self._fetcher, self._dimension = fetcher, final_dimension

    def __call__(self, videos: pa.Table) -> Iterator[pa.Table]:
        for fetched in filter(None, (self._fetcher.fetch(Video(**v)) for v in videos.to_pylist())):
            if self._dimension is None:
                yield fetched.to_table()
            else:
                yield fetched.to_attempt().to_table(self._dimension)


class Encode:
    def __init__(self, space: FeatureSpace, precision: str, threads: int, limits: Limits) -> None:
        # Imported here, so that the downloaders do without torch.
        from pipeline.scraping.encoding import VideoEncoder

        self._dimension = space.dimension
        self._encoder: VideoEncoder | None = None
        try:
            self._encoder = VideoEncoder(space, precision, threads, limits)
        except (ActionmineError, OSError) as error:
            # Told through the rows: Ray would only restart the worker.
            self._fault = str(error)

    def __call__(self, fetched: pa.Table) -> Iterator[pa.Table]:
        for video in (Fetched(**row) for row in fetched.to_pylist()):
            if self._encoder:
                attempt = self._encoder.encode(video)
            else:
                attempt = video._replace(
                    reason=Reason.SETUP.value, message=self._fault
                ).to_attempt()
            yield attempt.to_table(self._dimension)


@dataclass(frozen=True)
class ScrapeStage:
    fetcher: Fetcher
    space: FeatureSpace
    workers: Workers
    downloads: int
    precision: str
    encode: bool

    def run_pass(self, videos: Sequence[Video], alone: bool) -> Generator[pa.Table]:
        """A shard's row for each video whose workers survive, in the order of finishing."""
        dataset = dataset_of([pa.Table.from_pylist([v._asdict()], _SCHEMA) for v in videos])
        dataset.context.max_errored_blocks = -1
        encoders = min(self.workers.count, len(videos))
        downloaders = min(encoders, math.ceil(self.downloads / _DOWNLOADS_PER_ACTOR))
        dataset = dataset.map_batches(
            Download,
            fn_constructor_args=(self.fetcher, None if self.encode else self.space.dimension),
            compute=_pool(downloaders, 1 if alone else math.ceil(self.downloads / downloaders)),
            num_cpus=min(DOWNLOADER_CPUS, self.workers.cpus / 3),
            **_EACH_STEP,
        )
        if self.encode:
            threads = self.workers.threads
            dataset = dataset.map_batches(
                Encode,
                fn_constructor_args=(self.space, self.precision, threads, self.fetcher.limits),
                # A GPU needs many decoders. On a CPU, a second video fills FFmpeg's start-up.
                compute=_pool(encoders, 1 if alone else max(2, threads * self.workers.gpus)),
                **_EACH_STEP | reserved_by(self.workers),
            )
        for block in finished_rows(dataset):
            for index in range(len(block)):
                yield block.slice(index, 1).replace_schema_metadata()


def _pool(size: int, threads: int) -> ActorPoolStrategy:
    return ActorPoolStrategy(
        size=size,
        max_concurrent_calls_per_actor=threads,
        # A task that waited in one actor's queue could have run on another.
        max_tasks_in_flight_per_actor=threads,
        enable_true_multi_threading=True,
    )
