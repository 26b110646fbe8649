"""A scrape's progress in seconds of video, which move while a long video is being encoded."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from statistics import fmean

from pipeline.sources.ids import Video
from pipeline.video.failures import DEFAULT_LIMITS, VideoFailure
from pipeline.video.probe import probe

ASSUMED_SECONDS = 180
_MOST_PROBES = 12


class Workload:
    def __init__(self, videos: Sequence[Video]) -> None:
        self._videos = videos

    def seconds(self, finished: int, finished_seconds: float, decoded_seconds: float) -> float:
        """About how much video there is. That of the web is known only as it arrives."""
        if self._local_seconds:
            return max(self._local_seconds, decoded_seconds)
        usual = finished_seconds / finished if finished and finished_seconds else ASSUMED_SECONDS
        return max(usual * len(self._videos), decoded_seconds)

    @cached_property
    def _local_seconds(self) -> float | None:
        if not all(video.is_local for video in self._videos):
            return None
        lengths = []
        for video in self._videos[:: len(self._videos) // _MOST_PROBES + 1]:
            with suppress(VideoFailure, OSError):
                lengths.append(probe(Path(video.source), DEFAULT_LIMITS).duration_seconds or 0)
        return fmean(lengths) * len(self._videos) if lengths else None
