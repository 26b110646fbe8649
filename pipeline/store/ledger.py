"""What has become of each video, read from the shards' small columns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.store.features import OK, VideoFeatures, list_shards, read_features, shard_key
from pipeline.store.store import Store, read_each

_COLUMNS = ["id", "status", "reason", "num_snippets", "duration_seconds"]


class StoredVideo(NamedTuple):
    shard: str
    num_snippets: int
    duration_seconds: float


class FailedVideo(NamedTuple):
    reason: str
    """That of the latest attempt."""
    attempts: int


@dataclass
class Ledger:
    """Each video appears once: with its first success, or else with its latest failure."""

    shards: list[str] = field(default_factory=list)
    stored: dict[str, StoredVideo] = field(default_factory=dict)
    failed: dict[str, FailedVideo] = field(default_factory=dict)

    @classmethod
    def read(cls, store: Store) -> "Ledger":
        ledger = cls(list_shards(store))
        tables = read_each(lambda name: store.read_table(shard_key(name), _COLUMNS), ledger.shards)
        for shard, table in zip(ledger.shards, tables, strict=True):
            rows = zip(*(table[name].to_pylist() for name in _COLUMNS), strict=True)
            for video, status, reason, num_snippets, duration in rows:
                if video in ledger.stored:
                    continue
                earlier = ledger.failed.pop(video, FailedVideo("", 0))
                if status == OK:
                    ledger.stored[video] = StoredVideo(shard, num_snippets, duration)
                else:
                    ledger.failed[video] = FailedVideo(reason, earlier.attempts + 1)
        return ledger

    def counts(self) -> dict[str, int]:
        reasons = Counter(failure.reason for failure in self.failed.values())
        return {OK: len(self.stored), **dict(reasons.most_common())}

    def by_shard(self, ids: Iterable[str]) -> dict[str, set[str]]:
        groups = defaultdict(set)
        for video in ids:
            groups[self.stored[video].shard].add(video)
        return dict(sorted(groups.items()))

    def stream_features(self, store: Store, ids: Iterable[str]) -> Iterator[VideoFeatures]:
        """These videos, with one shard in memory at a time."""
        for shard, wanted in self.by_shard(ids).items():
            yield from read_features(store, shard, wanted)
