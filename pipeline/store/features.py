"""Feature shards: immutable Parquet files with a row per attempt at a video."""

import threading
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from pipeline.records import now
from pipeline.store.store import Store

OK = "ok"
FAILED = "failed"
SHARD_BYTES = 64 * 2**20
SHARD_SECONDS = 300.0
_FOLDER = "features"


class Thumbnail(NamedTuple):
    seconds: float
    jpeg: bytes


@dataclass(frozen=True)
class Attempt:
    """One try at one video. It succeeded if it has no reason."""

    id: str
    source: str
    features: np.ndarray | None = None  # (T, D)
    thumbnails: Sequence[Thumbnail] = ()
    reason: str | None = None
    message: str | None = None
    duration_seconds: float = 0.0
    num_frames: int = 0
    encoded_frames: int = 0
    download_bytes: int = 0
    download_seconds: float = 0.0
    encode_seconds: float = 0.0

    def to_table(self, dimension: int) -> pa.Table:
        features = np.zeros((0, dimension)) if self.features is None else self.features
        values = pa.array(features.astype(np.float16, copy=False).ravel())
        snippets = pa.FixedSizeListArray.from_arrays(values, dimension)
        row = vars(self) | {
            "status": FAILED if self.reason else OK,
            "finished_at": now(),
            "num_snippets": len(features),
            "thumbnails": [thumbnail._asdict() for thumbnail in self.thumbnails],
        }
        table = pa.Table.from_pylist([row], _SCHEMA_AFTER_FEATURES)
        return table.add_column(
            0, "features", pa.ListArray.from_arrays([0, len(features)], snippets)
        )


# The ledger's columns come last, next to the footer, where one short read finds them.
_SCHEMA_AFTER_FEATURES = pa.schema(
    {
        "thumbnails": pa.list_(pa.struct({"seconds": pa.float32(), "jpeg": pa.binary()})),
        "source": pa.string(),
        "message": pa.string(),
        "num_frames": pa.int64(),
        "encoded_frames": pa.int64(),
        "download_bytes": pa.int64(),
        "download_seconds": pa.float32(),
        "encode_seconds": pa.float32(),
        "finished_at": pa.timestamp("ms", tz="UTC"),
        "duration_seconds": pa.float64(),
        "num_snippets": pa.int32(),
        "reason": pa.string(),
        "status": pa.string(),
        "id": pa.string(),
    }
)


class VideoFeatures(NamedTuple):
    id: str
    features: np.ndarray  # (T, D) float16
    duration_seconds: float


def shard_key(shard: str) -> str:
    return f"{_FOLDER}/{shard}.parquet"


def list_shards(store: Store) -> list[str]:
    """Shard names, oldest first."""
    return store.names(_FOLDER, ".parquet")


def read_features(
    store: Store, shard: str, ids: Collection[str] | None = None
) -> Iterator[VideoFeatures]:
    """The shard's encoded videos, or those of them that are named."""
    table = store.read_table(shard_key(shard), ["id", "status", "duration_seconds", "features"])
    rows = table.drop_columns("features").to_pylist()
    for row, snippets in zip(rows, table["features"], strict=True):
        if row["status"] == OK and (ids is None or row["id"] in ids):
            # A copy, so that keeping one video does not keep its whole shard in memory.
            values = snippets.values.flatten().to_numpy().copy()
            features = values.reshape(-1, store.space.dimension)
            yield VideoFeatures(row["id"], features, row["duration_seconds"])


class ShardWriter:
    """Collects rows and commits a shard when it is large or old enough, and on leaving."""

    def __init__(
        self, store: Store, max_bytes: int = SHARD_BYTES, max_seconds: float = SHARD_SECONDS
    ) -> None:
        self.num_shards = 0
        self._store, self._max_bytes, self._max_seconds = store, max_bytes, max_seconds
        self._rows: list[pa.Table] = []
        self._bytes = 0
        self._name = ""
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    def add(self, rows: pa.Table) -> None:
        with self._lock:
            if not self._rows:
                self._name = f"{now():%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}"
            self._rows.append(rows)
            self._bytes += rows.nbytes
            if self._bytes >= self._max_bytes:
                self.flush()
            elif self._timer is None:
                # A timer, because the next row may be hours away.
                self._timer = threading.Timer(self._max_seconds, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        """After a failed write the rows stay, for the next flush to write under the same name."""
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None
            if self._rows:
                self._store.put_table(shard_key(self._name), pa.concat_tables(self._rows))
                self._rows, self._bytes = [], 0
                self.num_shards += 1
