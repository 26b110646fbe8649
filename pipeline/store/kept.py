"""The downloads that a store keeps, so that they need not be fetched again."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from pipeline.store.features import shard_key
from pipeline.store.ledger import Ledger
from pipeline.store.names import file_name_for
from pipeline.store.store import Store, read_each

FOLDER = "videos"


class KeptVideo(NamedTuple):
    id: str
    source: str
    kept: str


def video_key(video: str, suffix: str) -> str:
    return f"{FOLDER}/{file_name_for(video)}{suffix}"


def kept_videos(store: Store) -> Iterator[KeptVideo]:
    ledger = Ledger.read(store)
    seen = set(ledger.removed)

    def read(shard: str) -> pa.Table:
        return store.read_table(shard_key(shard), KeptVideo._fields).drop_null()

    for table in read_each(read, ledger.shards):
        for video in (KeptVideo(**row) for row in table.to_pylist()):
            if video.id not in seen:
                seen.add(video.id)
                yield video
