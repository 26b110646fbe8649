"""How fast the store's scrapes go and how much they store, for estimating the next one."""

import time
from contextlib import suppress

import pyarrow as pa

from pipeline.messages.errors import ActionmineError
from pipeline.schema.records import Record
from pipeline.store.store import Store

# A run with this many successes replaces the pace of a longer one: the cluster may have changed.
_TELLING_VIDEOS = 100


class Pace(Record):
    """The totals of one run."""

    videos: int = 0
    """The failed ones too."""
    successes: int = 0
    seconds: float = 0.0
    shard_bytes: int = 0
    download_bytes: int = 0


def read_pace(store: Store, encode: bool) -> Pace | None:
    """A damaged record counts as none."""
    with suppress(ActionmineError):
        return store.read_record(_key(encode), Pace)
    return None


class PaceLog:
    def __init__(self, store: Store, encode: bool) -> None:
        self._store, self._key = store, _key(encode)
        self._started, self._pace = time.monotonic(), Pace()
        before = read_pace(store, encode)
        self._least_successes = min(_TELLING_VIDEOS, before.successes if before else 1)

    def add(self, shard: pa.Table) -> None:
        self._pace = Pace(
            videos=self._pace.videos + len(shard),
            successes=self._pace.successes + shard["reason"].null_count,
            seconds=time.monotonic() - self._started,
            shard_bytes=self._pace.shard_bytes + shard.nbytes,
            download_bytes=self._pace.download_bytes + sum(shard["download_bytes"].to_pylist()),
        )
        if self._pace.successes >= self._least_successes:
            # The shard is committed, and an estimate is not worth failing for.
            with suppress(ActionmineError, OSError):
                self._store.put_record(self._key, self._pace)


def _key(encode: bool) -> str:
    return f"activity/pace-{'encoding' if encode else 'downloading'}.json"
