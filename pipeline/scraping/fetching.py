"""The first step of a scrape: from a video's source to its compressed bytes, or a failure."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from pipeline.sources.ids import Video
from pipeline.video.download import download
from pipeline.video.failures import describe_failure

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "source": pa.string(),
        "content": pa.large_binary(),
        "seconds": pa.float32(),
        "reason": pa.string(),
        "message": pa.string(),
    }
)


class Fetched(NamedTuple):
    id: str
    source: str
    content: bytes | None = None
    """None after a failure, and for a local file, which is read where it is."""
    seconds: float = 0.0
    reason: str | None = None
    message: str | None = None

    def to_table(self) -> pa.Table:
        return pa.Table.from_pylist([self._asdict()], _SCHEMA)


def fetch(video: Video, min_side: int) -> Fetched:
    if Path(video.source).is_absolute():
        return Fetched(*video)
    started = time.perf_counter()
    try:
        with tempfile.TemporaryDirectory(prefix="actionmine-") as scratch:
            content = download(video.source, Path(scratch), min_side).read_bytes()
    except Exception as error:
        return Fetched(*video, None, time.perf_counter() - started, *describe_failure(error))
    return Fetched(*video, content, time.perf_counter() - started)
