"""Which videos a scrape works on, and in which order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pipeline.annotations.idsets import read_id_set
from pipeline.encoders.names import canonical_encoder_name
from pipeline.messages.errors import ActionmineError
from pipeline.schema.settings import Location
from pipeline.scraping.settings import ScrapeSettings
from pipeline.sources.ids import Video
from pipeline.sources.resolve import resolve_sources
from pipeline.store.features import DOWNLOADED
from pipeline.store.ledger import REMOVED, Ledger
from pipeline.store.store import Store
from pipeline.video.access import Access
from pipeline.video.failures import Reason, worth_retrying


@dataclass(frozen=True)
class ScrapePlan:
    settings: ScrapeSettings
    access: Access
    videos: list[Video]
    """Those to have in the store."""
    excluded: int
    encode: bool
    store: Store | None = None
    ledger: Ledger = field(default_factory=Ledger)

    def for_store(self, location: Location) -> "ScrapePlan":
        store = Store.find(location)
        return replace(self, store=store, ledger=Ledger.read(store)) if store else self

    @cached_property
    def due(self) -> list[Video]:
        root = self.store.storage.location if self.store else ""
        retry = self.settings.sources.retry or []
        return due_videos(self.videos, self.ledger, root, retry, self.encode)

    @property
    def keep(self) -> bool:
        return self.settings.download.keep_videos or not self.encode

    @property
    def has_downloads(self) -> bool:
        return any(not (video.is_local or video.copy) for video in self.due)


def plan_scrape(
    sources: Sequence[Location], settings: ScrapeSettings, encode: bool = True
) -> ScrapePlan:
    """For an empty store."""
    if settings.encoding.encoder:
        canonical_encoder_name(settings.encoding.encoder)
    download = settings.download
    access = Access.checked(download.cookies, download.proxy, download.yt_dlp_options)
    listed = resolve_sources(sources)
    barred = [read_id_set(path) for path in settings.sources.exclude or []]
    videos = [video for video in listed if not any(video.id in ids for ids in barred)]
    if not videos:
        raise ActionmineError("--exclude leaves no video." if listed else "Name a source.")
    excluded = len(listed) - len(videos)
    return ScrapePlan(settings, access, videos[: settings.sources.limit], excluded, encode)


def due_videos(
    videos: Sequence[Video], ledger: Ledger, root: str, retry: Collection[str], encode: bool
) -> list[Video]:
    """Kept downloads come first, since they need no site, and videos that failed before last."""
    kept, new, failed = [], [], []
    for video in videos:
        if video.id in ledger.stored or (video.id in ledger.removed and REMOVED not in retry):
            continue
        before = ledger.unfinished.get(video.id)
        if before is None:
            new.append(video)
            continue
        if before.kept:
            # A corrupt copy would only fail again.
            is_corrupt = before.state == Reason.CORRUPT
            video = video._replace(copy=None if is_corrupt else f"{root}/{before.kept}")
        if before.state == DOWNLOADED:
            kept.append(video)
        elif before.state in retry or worth_retrying(before.state, before.failures):
            failed.append(video)
    if encode:
        return kept + new + failed
    return [video for video in new + failed if not video.is_local]
