"""The ids that were taken out of the pool. Not in a shard, so that no lease is needed."""

from collections.abc import Collection

from pipeline.schema.records import Record
from pipeline.store.store import Store

_KEY = "removed.json"


class _Removed(Record):
    ids: list[str]


def removed_ids(store: Store) -> set[str]:
    record = store.read_record(_KEY, _Removed)
    return set(record.ids) if record else set()


def change_removed(store: Store, add: Collection[str] = (), drop: Collection[str] = ()) -> None:
    def change(before: _Removed | None) -> _Removed:
        return _Removed(ids=sorted(set(before.ids if before else []).union(add).difference(drop)))

    store.update_record(_KEY, _Removed, change)
