"""`remove` and `compact`."""

from pathlib import Path

from pipeline.annotations.idsets import read_id_set
from pipeline.annotations.matching import IdIndex
from pipeline.errors import ActionmineError, some_of
from pipeline.operations.arguments import Location, Locations
from pipeline.operations.opening import lease_on, read_ledger
from pipeline.operations.session import Result, operation, session
from pipeline.reporting import counted
from pipeline.sources.ids import has_video_suffix, web_video
from pipeline.store.compaction import Compaction
from pipeline.store.features import list_shards
from pipeline.store.removals import change_removed
from pipeline.store.store import Store


class RemoveResult(Result):
    removed: int
    already_removed: int

    def summary(self) -> str:
        before = f" {self.already_removed:,} had been removed before." * bool(self.already_removed)
        return (
            f"Removed {counted(self.removed, 'video')} from the pool.{before} "
            "`actionmine compact` deletes their data."
        )


class CompactResult(Result):
    shards_before: int
    shards: int
    rewritten: int
    """Of the shards before."""

    def summary(self) -> str:
        if not self.rewritten:
            return f"Nothing to compact in {counted(self.shards, 'shard')}."
        return (
            f"Rewrote {self.rewritten:,} of {counted(self.shards_before, 'shard')}. "
            f"The store now has {self.shards:,}."
        )


@operation
def remove(ids: Locations, *, store: Location) -> RemoveResult:
    """Take videos out of the pool. No command uses them afterwards, and no scrape fetches them.

    Args:
        ids: Videos of the store, by id or URL, or lists or annotations that name some.
        store: A folder or an s3:// prefix.
    """
    opened = Store.open(store)
    ledger = read_ledger(opened)
    known = IdIndex([*ledger.stored, *ledger.unfinished, *ledger.removed])
    videos, unknown = set(), []
    for name in map(str, ids):
        path, on_the_web = Path(name).expanduser(), web_video(name)
        if found := known.find(name) or (on_the_web and known.find(on_the_web.id)):
            videos.add(found)
        elif "://" not in name and not has_video_suffix(name) and path.exists():
            listed = read_id_set(path)
            named = {video for video in known.ids if video in listed}
            videos |= named
            unknown += [] if named else [f"named in {name}"]
        else:
            unknown.append(name)
    if unknown:
        raise ActionmineError(f"The store has no video {some_of(unknown)}. Nothing was removed.")
    change_removed(opened, add=videos)
    return RemoveResult(
        removed=len(videos - ledger.removed), already_removed=len(videos & ledger.removed)
    )


@operation
def compact(*, store: Location) -> CompactResult:
    """Merge small shards, and delete the features, labels and kept files of removed videos.

    Args:
        store: A folder or an s3:// prefix.
    """
    opened = Store.open(store)
    with lease_on(opened, "scrape") as scraping, lease_on(opened, "models") as training:
        ledger = read_ledger(opened, repair=True)
        compaction = Compaction(opened, ledger, [scraping, training])
        with session().reporter.progress("compact", len(compaction.groups), "shards") as show:
            compaction.run(lambda done: show(done, ""))
        return CompactResult(
            shards_before=len(ledger.shards),
            shards=len(list_shards(opened)),
            rewritten=sum(map(len, compaction.groups)),
        )
