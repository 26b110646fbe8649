"""Which videos a scrape works on, and in which order."""

from collections.abc import Collection, Sequence

from pipeline.sources.ids import Video
from pipeline.store.features import DOWNLOADED
from pipeline.store.ledger import Ledger
from pipeline.video.failures import Reason, worth_retrying


def due_videos(
    videos: Sequence[Video], ledger: Ledger, root: str, retry: Collection[str], encode: bool
) -> list[Video]:
    """Kept downloads come first, since they need no site, and videos that failed before last."""
    kept, new, failed = [], [], []
    for video in videos:
        if video.id in ledger.stored or video.id in ledger.removed:
            continue
        before = ledger.unfinished.get(video.id)
        if before is None:
            new.append(video)
            continue
        # A corrupt copy would only fail again.
        key = None if before.state == Reason.CORRUPT else before.kept
        video = video._replace(copy=f"{root}/{key}" if key else None) if before.kept else video
        if before.state == DOWNLOADED:
            kept.append(video)
        elif before.state in retry or worth_retrying(before.state, before.failures):
            failed.append(video)
    if encode:
        return kept + new + failed
    return [video for video in new + failed if not video.is_local]
