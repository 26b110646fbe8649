"""A job's videos. Every worker holds the whole list, so it is kept as columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa


class TrainingVideo(NamedTuple):
    shard: str
    id: str
    num_snippets: int
    segments: np.ndarray | None
    """In seconds. None for a video whose pseudo-labels are in its label shard."""


@dataclass(frozen=True)
class TrainingVideos:
    """In the order of their shards, then of their ids."""

    _rows: pa.Table
    _shards: list[str]
    _segments: dict[str, np.ndarray]

    @classmethod
    def of(cls, videos: Iterable[TrainingVideo]) -> "TrainingVideos":
        ordered = sorted(videos, key=lambda video: (video.shard, video.id))
        shards = pa.array((video.shard for video in ordered), pa.string()).dictionary_encode()
        columns = {
            "shard": shards.indices,
            "id": pa.array((video.id for video in ordered), pa.string()),
            "num_snippets": pa.array((video.num_snippets for video in ordered), pa.int32()),
            "labeled": pa.array((video.segments is not None for video in ordered), pa.bool_()),
        }
        segments = {video.id: video.segments for video in ordered if video.segments is not None}
        return cls(pa.table(columns), shards.dictionary.to_pylist(), segments)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[TrainingVideo]:
        for batch in self._rows.to_batches(1024):
            for shard, video, num_snippets, _ in zip(*batch.to_pydict().values(), strict=True):
                segments = self._segments.get(video)
                yield TrainingVideo(self._shards[shard], video, num_snippets, segments)

    def __getitem__(self, span: slice) -> "TrainingVideos":
        return TrainingVideos(self._rows[span], self._shards, self._segments)

    def where(self, labeled: bool) -> "TrainingVideos":
        rows = self._rows.filter(self._rows["labeled"].to_numpy() == labeled)
        return TrainingVideos(rows, self._shards, self._segments)

    def shard_spans(self) -> list[slice]:
        starts = np.flatnonzero(np.diff(self._rows["shard"].to_numpy(), prepend=-1)).tolist()
        return [slice(*span) for span in pairwise([*starts, len(self)])]
