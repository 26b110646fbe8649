"""The requests that a list of videos takes, worked out before any is sent."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pipeline.baselines.gemini.frames import FPS, count_frames, playing_seconds
from pipeline.files.scratch import scratch_folder
from pipeline.schema.records import fingerprint
from pipeline.scraping.fetching import Fetcher
from pipeline.sources.ids import Video
from pipeline.video.failures import Reason, VideoFailure


class Request(NamedTuple):
    question: str
    """A digest of all that decides the answer."""
    frames: range
    shown: tuple[float, float]
    """In seconds."""


@contextmanager
def local_file(video: Video) -> Iterator[Path]:
    fetched = Fetcher(min_side=0).fetch(video)
    assert fetched
    if fetched.reason:
        raise VideoFailure(Reason(fetched.reason), fetched.message or "")
    if fetched.content is None:
        yield Path(video.source)
        return
    with scratch_folder() as scratch:
        (scratch / "video").write_bytes(fetched.content)
        yield scratch / "video"


def plan_requests(video: Video, model: str, instruction: str, max_frames: int) -> list[Request]:
    """One, or for a long video several of equal length."""
    with local_file(video) as path:
        seconds, size = playing_seconds(path), path.stat().st_size
    num_frames = count_frames(seconds)
    num_requests = math.ceil(num_frames / max_frames)
    bounds = [num_frames * part // num_requests for part in range(num_requests + 1)]
    return [
        Request(
            fingerprint(model, instruction, video.id, size, first, end),
            range(first, end),
            (first / FPS, min(end / FPS, round(seconds, 3))),
        )
        for first, end in pairwise(bounds)
    ]
