"""`scrape`: decide which videos are missing, and have them fetched and encoded."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from pipeline.annotations.idsets import read_id_set
from pipeline.checks.machine import MachineChecks
from pipeline.encoders.names import canonical_encoder_name
from pipeline.errors import ActionmineError
from pipeline.formatting import counted, tally
from pipeline.operations.doctor import require_healthy
from pipeline.operations.support import arguments as types
from pipeline.operations.support.opening import feature_space_for, lease_on, read_ledger
from pipeline.operations.support.scrape_run import ScrapeRun
from pipeline.operations.support.session import Result, operation, session
from pipeline.scraping.estimate import Estimate, Plan, estimate_scrape
from pipeline.scraping.fetching import Fetcher
from pipeline.scraping.planning import due_videos
from pipeline.scraping.tally import ADVICE, Tally
from pipeline.sources.ids import YOUTUBE, Video
from pipeline.sources.resolve import resolve_sources
from pipeline.store.features import DOWNLOADED, OK
from pipeline.store.ledger import NEW, REMOVED, Ledger
from pipeline.store.pace import read_pace
from pipeline.store.removals import change_removed
from pipeline.store.space import UNDECIDED
from pipeline.store.store import Store
from pipeline.store.writer import SHARD_SECONDS
from pipeline.video.access import Access
from pipeline.video.limits import Limits
from pipeline.video.probe import require_ffmpeg

# What an encoder of 224 pixels needs, for downloads whose encoder is not chosen yet.
_USUAL_MIN_SIDE = 256
_LONG_SCRAPE_VIDEOS = 500


class ScrapeResult(Result):
    videos: int
    """Distinct videos in the sources, after `exclude` and `limit`."""
    excluded: int = 0
    dry_run: bool = False
    estimate: Estimate | None = None
    """With `dry_run`."""
    already_stored: int = 0
    """With `download_only`, also the kept videos and the local files."""
    failed_before: int = 0
    """Not tried again."""
    removed: int = 0
    encoded: int = 0
    downloaded: int = 0
    """With `download_only`."""
    failed: dict[str, int] = Field(default_factory=dict)
    """By reason."""
    video_seconds: float = 0.0
    frames: int = 0
    """At the store's frame rate, the skipped ones too."""
    encoded_frames: int = 0
    seconds: float = 0.0
    """From the start of the workers to the last shard."""

    def summary(self) -> str:
        videos = counted(self.videos, "video")
        if self.estimate:
            parts = [f"The sources hold {videos}.", self.estimate.describe()]
        elif self.downloaded:
            parts = [f"Downloaded {self.downloaded:,} of {videos} in {self.seconds:.0f} s."]
        elif self.encoded:
            parts = [
                f"Encoded {self.encoded:,} of {videos} in {self.seconds:.0f} s: "
                f"{self.video_seconds:,.0f} s of video, {self.frames / self.seconds:,.0f} frames/s."
            ]
        else:
            parts = [f"{'No new success' if self.failed else 'Nothing to scrape'} among {videos}."]
        others = {
            "Failed": tally(self.failed),
            "In the store already": self.already_stored,
            "Failed before and not retried": self.failed_before,
            "Removed": self.removed,
            "Excluded": self.excluded,
        }
        return " ".join(parts + [f"{what}: {value}." for what, value in others.items() if value])


@operation
def scrape(
    sources: types.Locations,
    *,
    store: types.Location | None = None,
    encoder: str | None = None,
    frame_step: types.Count | None = None,
    limit: types.Count | None = None,
    exclude: types.Files | None = None,
    retry: types.Retries | None = None,
    keep_videos: bool = False,
    download_only: bool = False,
    downloads: types.Count = 4,
    videos_per_hour: types.Rate | None = None,
    patience: types.Rate | None = None,
    cookies: types.File | None = None,
    proxy: str | None = None,
    yt_dlp_options: types.Words | None = None,
    max_seconds: types.Rate = Limits.max_seconds,
    max_megabytes: types.Rate = Limits.max_megabytes,
    max_side: types.Count = Limits.max_side,
    shard_seconds: types.Rate = SHARD_SECONDS,
    workers: types.Count | None = None,
    precision: types.Precision = "auto",
    nvdec: bool = False,
    dry_run: bool = False,
) -> ScrapeResult:
    """Download, decode and encode the videos that the store does not have yet.

    Args:
        sources: Lists, folders, video files, URLs, s3:// prefixes, or stores that keep videos.
        store: A folder or an s3:// prefix. It is made if there is none.
        encoder: Such as timm:resnet18.a1_in1k. Default: the store's, or OpenAI's CLIP ViT-B/16.
        frame_step: Encode one frame in this many. Default: the store's, or 1.
        limit: Take only the first videos of the sources.
        exclude: Lists or annotations whose videos are left out.
        retry: Try again the videos that failed for these reasons, or were removed.
        keep_videos: Keep the downloads in the store.
        download_only: Keep the downloads, and leave the encoding to a later run.
        downloads: Downloads at a time.
        videos_per_hour: The most that the whole cluster asks of one site.
        patience: Seconds to wait for a site in trouble. Default: 7200, or 60 early in a run.
        cookies: A cookies.txt file. It is only read.
        proxy: Such as socks5://127.0.0.1:1080.
        yt_dlp_options: Others of its options, in quotes: "--limit-rate 2M".
        max_seconds: Longer videos are refused.
        max_megabytes: Larger downloads are refused.
        max_side: Videos with more pixels on their longer side are refused.
        shard_seconds: How long a shard stays open, and so the most work that a kill can cost.
        workers: Encoder processes. Default: one a GPU, or enough for all cores.
        precision: auto uses 16-bit floats where the hardware has them.
        nvdec: Decode on an NVIDIA GPU, through FFmpeg.
        dry_run: Only count the videos, and estimate the storage and the hours.
    """
    if encoder:
        canonical_encoder_name(encoder)
    access = Access.checked(cookies, proxy, yt_dlp_options)
    videos, excluded = choose_videos(sources, exclude or [], limit)
    keep = keep_videos or download_only
    if dry_run:
        plan = Plan(not download_only, keep, videos_per_hour)
        estimate = _estimate(videos, store, retry or [], plan)
        return ScrapeResult(videos=len(videos), excluded=excluded, dry_run=True, estimate=estimate)
    if store is None:
        raise ActionmineError("Say where the features go, with --store.")
    require_ffmpeg()
    existing = Store.find(store)
    space = feature_space_for(existing, encoder, frame_step, decide=not download_only)
    opened = Store.open_for(store, space)
    if not existing:
        # After a typo in its name, everything would be scraped again without a word.
        session().reporter.say(f"Made a new store at {opened.storage.location}.")
    min_side = space.preprocessing.resize if space.preprocessing else _USUAL_MIN_SIDE
    limits = Limits(max_seconds, max_megabytes, max_side)
    run = ScrapeRun(
        store=opened,
        space=space,
        fetcher=Fetcher(min_side, limits, access, storage=opened.storage, keep=keep),
        encode=not download_only,
        downloads=downloads,
        videos_per_hour=videos_per_hour,
        patience=patience,
        shard_seconds=shard_seconds,
        workers=workers,
        precision=precision,
        nvdec=nvdec,
    )
    with lease_on(opened, "scrape") as lease:
        if retry and REMOVED in retry:
            change_removed(opened, drop=[video.id for video in videos])
        ledger = read_ledger(opened, repair=True)
        due = due_videos(videos, ledger, opened.storage.location, retry or [], run.encode)
        if due and run.encode:
            space.require_encoder()
        if len(due) >= _LONG_SCRAPE_VIDEOS:
            # Another runtime than Deno is the user's own affair.
            is_denos = "--js-runtimes" not in access.options
            needs_deno = is_denos and any(v.host == YOUTUBE and not v.copy for v in due)
            weights = space.encoder if run.encode else None
            require_healthy(
                MachineChecks(opened.storage, weights, space.weights_digest, needs_deno)
            )
        counts = run.run(due, ledger.unfinished, lease) if due else Tally()
    return _result(videos, due, ledger, counts, excluded)


def choose_videos(
    sources: Sequence[types.Location], exclude: Sequence[Path], limit: int | None
) -> tuple[list[Video], int]:
    """The videos to have in the store, and how many were excluded."""
    listed = resolve_sources(sources)
    barred = [read_id_set(path) for path in exclude]
    videos = [video for video in listed if not any(video.id in ids for ids in barred)]
    if not videos:
        raise ActionmineError("--exclude leaves no video." if listed else "Name a source.")
    return videos[:limit], len(listed) - len(videos)


def _estimate(
    videos: list[Video], store: types.Location | None, retry: Sequence[str], plan: Plan
) -> Estimate:
    try:
        if opened := Store.find(store) if store else None:
            due = due_videos(videos, read_ledger(opened), "", retry, plan.encode)
            return estimate_scrape(due, plan, read_pace(opened, plan.encode), opened.space)
    except ActionmineError as error:
        session().reporter.say(f"The estimate leaves the store out. {error}")
    due = due_videos(videos, Ledger(), "", retry, plan.encode)
    return estimate_scrape(due, plan, None, UNDECIDED)


def _result(
    videos: list[Video], due: list[Video], ledger: Ledger, counts: Tally, excluded: int
) -> ScrapeResult:
    tried = {video.id for video in due}
    skipped = Counter(ledger.state_of(video.id) for video in videos if video.id not in tried)
    stored = sum(skipped.pop(state, 0) for state in (OK, DOWNLOADED, NEW))
    removed = skipped.pop(REMOVED, 0)
    if not counts.successes and not counts.is_routine_beside(stored + removed):
        if not due:
            raise ActionmineError(
                f"No video succeeded: all failed before ({tally(skipped)}). "
                "--retry REASON tries again."
            )
        reason = next(iter(counts.failures))
        failure = f"{counts.examples[reason]}\n{ADVICE.get(reason, '')}".strip()
        raise ActionmineError(f"No video succeeded: {tally(counts.failures)}. {failure}")
    return ScrapeResult(
        videos=len(videos),
        excluded=excluded,
        already_stored=stored,
        failed_before=skipped.total(),
        removed=removed,
        encoded=counts.outcomes[OK],
        downloaded=counts.outcomes[DOWNLOADED],
        failed=counts.failures,
        **counts.totals,
    )
