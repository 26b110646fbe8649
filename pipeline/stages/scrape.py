"""The scrape on Ray Data: a pool of downloaders feeds a pool of encoders."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from pipeline.errors import ActionmineError
from pipeline.monitoring.meter import Meter, working
from pipeline.scraping.fetching import Fetched, Fetcher
from pipeline.sources.ids import Video
from pipeline.stages.datasets import Pool, run_pools
from pipeline.stages.resources import DOWNLOADER_CPUS, Workers, decoders_for
from pipeline.store.features import Attempt
from pipeline.store.space import FeatureSpace
from pipeline.video.failures import Reason
from pipeline.video.limits import Limits

_DOWNLOADS_PER_ACTOR = 16
_SCHEMA = pa.schema(dict.fromkeys(Video._fields, pa.string()))


class Download:
    def __init__(self, fetcher: Fetcher, final_dimension: int | None, meter: Meter) -> None:
        """With a dimension no encoder follows, and the rows are a shard's."""
        self._fetcher, self._dimension, self._meter = fetcher, final_dimension, meter

    def __call__(self, videos: pa.Table) -> Iterator[pa.Table]:
        for fetched in filter(None, (self._fetch(Video(**row)) for row in videos.to_pylist())):
            if self._dimension is None:
                self._meter.enqueue("encode")
                yield fetched.to_table()
            else:
                yield fetched.to_attempt().to_table(self._dimension)

    def _fetch(self, video: Video) -> Fetched | None:
        with working(self._meter, "download") as work:
            if fetched := self._fetcher.fetch(video):
                work.videos, work.bytes = 1, len(fetched.content or b"")
            return fetched


class Encode:
    def __init__(
        self,
        space: FeatureSpace,
        precision: str,
        threads: int,
        limits: Limits,
        nvdec: bool,
        meter: Meter,
    ) -> None:
        # Imported here, so that the downloaders do without torch.
        from pipeline.scraping.encoding import VideoEncoder

        self._dimension, self._meter = space.dimension, meter
        self._encoder: VideoEncoder | None = None
        try:
            self._encoder = VideoEncoder(space, precision, threads, limits, nvdec)
        except (ActionmineError, OSError) as error:
            # Told through the rows: Ray would only restart the worker.
            self._fault = str(error)

    def __call__(self, fetched: pa.Table) -> Iterator[pa.Table]:
        for video in (Fetched(**row) for row in fetched.to_pylist()):
            with working(self._meter, "encode") as work:
                attempt = self._encode(video)
                work.videos, work.bytes = 1, attempt.download_bytes
                work.video_seconds = attempt.duration_seconds
            yield attempt.to_table(self._dimension)

    def _encode(self, video: Fetched) -> Attempt:
        if self._encoder:
            return self._encoder.encode(video)
        return video._replace(reason=Reason.SETUP.value, message=self._fault).to_attempt()


@dataclass(frozen=True)
class ScrapeStage:
    fetcher: Fetcher
    space: FeatureSpace
    downloads: int
    precision: str
    nvdec: bool
    encode: bool
    meter: Meter
    placement: dict[str, float]
    """The Ray resources that mark a downloader's node."""

    def run(
        self, videos: Sequence[Video], workers: Workers, alone: bool, left: int
    ) -> Generator[pa.Table]:
        """A shard's row for each video whose workers survive, in the order of finishing.

        `left` counts the videos of later passes too.
        """
        downloaders = min(workers.count, math.ceil(self.downloads / _DOWNLOADS_PER_ACTOR))
        pools = [
            Pool(
                Download,
                (self.fetcher, None if self.encode else self.space.dimension, self.meter),
                downloaders,
                min(DOWNLOADER_CPUS, workers.cpus / 3),
                threads=1 if alone else math.ceil(self.downloads / downloaders),
                resources=self.placement,
            )
        ]
        self.meter.plan("download", downloaders * pools[0].threads, left)
        if self.encode:
            arguments = (
                self.space,
                self.precision,
                workers.threads,
                self.fetcher.limits,
                self.nvdec,
                self.meter,
            )
            decoders = 1 if alone else decoders_for(workers.threads, workers.gpus)
            pools.append(
                Pool(Encode, arguments, workers.count, workers.cpus, workers.gpus, decoders)
            )
            self.meter.plan("encode", workers.count * decoders, 0)
        return run_pools([pa.Table.from_pylist([v._asdict()], _SCHEMA) for v in videos], *pools)
