"""`scrape`: decide which videos are missing and run them through the Ray stage."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from pipeline.annotations.idsets import read_id_set
from pipeline.encoders.names import DEFAULT_ENCODER, canonical_encoder_name
from pipeline.errors import ActionmineError
from pipeline.operations.arguments import Count, Files, Location, Locations, Precision
from pipeline.operations.session import Result, operation, session
from pipeline.reporting import counted, tally
from pipeline.sources.ids import Video
from pipeline.sources.resolve import resolve_sources
from pipeline.stages.resources import plan_inference
from pipeline.store.features import OK, ShardWriter
from pipeline.store.ledger import Ledger
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.video.failures import Reason, worth_retrying


class ScrapeResult(Result):
    videos: int
    """Distinct videos in the sources, after `exclude` and `limit`."""
    excluded: int = 0
    dry_run: bool = False
    already_stored: int = 0
    failed_before: int = 0
    """Not tried again."""
    encoded: int = 0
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
        if self.dry_run:
            parts = [f"The sources hold {videos}."]
        elif self.encoded or self.failed:
            parts = [
                f"Encoded {self.encoded:,} of {videos} in {self.seconds:.0f} s: "
                f"{self.video_seconds:,.0f} s of video, {self.frames / self.seconds:,.0f} frames/s."
            ]
        else:
            parts = [f"Nothing to scrape among {videos}."]
        others = {
            "Failed": tally(self.failed),
            "In the store already": self.already_stored,
            "Failed before and not retried": self.failed_before,
            "Excluded": self.excluded,
        }
        return " ".join(parts + [f"{what}: {value}." for what, value in others.items() if value])


@operation
def scrape(
    sources: Locations,
    *,
    store: Location | None = None,
    encoder: str | None = None,
    frame_step: Count | None = None,
    limit: Count | None = None,
    exclude: Files | None = None,
    retry: list[Reason] | None = None,
    downloads: Count = 4,
    workers: Count | None = None,
    precision: Precision = "auto",
    dry_run: bool = False,
) -> ScrapeResult:
    """Download, decode and encode the videos that the store does not have yet.

    Args:
        sources: Lists of ids or URLs, folders, video files, URLs or s3:// prefixes.
        store: A folder or an s3:// prefix. It is made if there is none.
        encoder: Such as timm:resnet18.a1_in1k. Default: the store's, or OpenAI's CLIP ViT-B/16.
        frame_step: Encode one frame in this many. Default: the store's, or 1.
        limit: Take only the first videos of the sources.
        exclude: Lists or annotations whose videos are left out.
        retry: Try again the videos that failed for these reasons.
        downloads: Downloads at a time.
        workers: Encoder processes. Default: one a GPU, or enough for all cores.
        precision: auto uses 16-bit floats where the hardware has them.
        dry_run: Only count the videos.
    """
    if encoder:
        canonical_encoder_name(encoder)
    videos, excluded = choose_videos(sources, exclude or [], limit)
    if dry_run:
        return ScrapeResult(videos=len(videos), excluded=excluded, dry_run=True)
    if store is None:
        raise ActionmineError("Say where the features go, with --store.")
    existing = Store.find(store)
    ledger = Ledger.read(existing) if existing else Ledger()
    missing = [video for video in videos if _is_due(video, ledger, retry or [])]
    already_stored = sum(video.id in ledger.stored for video in videos)
    space = feature_space_for(existing, encoder, frame_step, bool(missing))
    run = _Run()
    if missing:
        run = _encode(missing, store, space, precision, workers, downloads)
    # A few dead videos that are left over from a good run are no failure of this one.
    only_retries = all(video.id in ledger.failed for video in missing)
    if not run.outcomes[OK] and not (already_stored and only_retries):
        raise _nothing_succeeded(run, videos, ledger)
    return ScrapeResult(
        videos=len(videos),
        excluded=excluded,
        already_stored=already_stored,
        failed_before=len(videos) - already_stored - len(missing),
        encoded=run.outcomes[OK],
        failed=run.failures,
        **run.totals,
    )


def choose_videos(
    sources: Sequence[Location], exclude: Sequence[Path], limit: int | None
) -> tuple[list[Video], int]:
    """The videos to have in the store, and how many were excluded."""
    listed = resolve_sources(sources)
    barred = [read_id_set(path) for path in exclude]
    videos = [video for video in listed if not any(video.id in ids for ids in barred)]
    if not videos:
        raise ActionmineError("--exclude leaves no video." if listed else "Name a source.")
    return videos[:limit], len(listed) - len(videos)


def _is_due(video: Video, ledger: Ledger, retry: Collection[str]) -> bool:
    if failure := ledger.failed.get(video.id):
        return failure.reason in retry or worth_retrying(*failure)
    return video.id not in ledger.stored


def feature_space_for(
    store: Store | None, encoder: str | None, frame_step: int | None, will_encode: bool
) -> FeatureSpace:
    """The space that the settings ask for, which must be the store's."""
    encoder = encoder and canonical_encoder_name(encoder)
    if store:
        if frame_step:
            store.require_space(store.space.model_copy(update={"frame_step": frame_step}))
        if not will_encode and encoder in (None, store.space.encoder):
            return store.space
        encoder = encoder or store.space.require_encoder()
    from pipeline.encoders.extractor import feature_space
    from pipeline.encoders.loading import load_backbone
    from pipeline.video.probe import require_ffmpeg

    require_ffmpeg()
    name = encoder or DEFAULT_ENCODER
    space = feature_space(name, load_backbone(name), frame_step or 1)
    if store:
        timing = store.space.model_dump(include={"fps", "window", "stride", "frame_step"})
        space = space.model_copy(update=timing)
        store.require_space(space)
    elif space.frame_step > space.window:
        raise ActionmineError(f"--frame-step can be at most {space.window}, a snippet's frames.")
    return space


@dataclass
class _Run:
    outcomes: Counter[str] = field(default_factory=Counter)
    totals: dict[str, Any] = field(default_factory=lambda: defaultdict(int))
    first_failure: str = ""

    @property
    def failures(self) -> dict[str, int]:
        return {reason: count for reason, count in self.outcomes.most_common() if reason != OK}


def _encode(
    videos: list[Video],
    location: Location,
    space: FeatureSpace,
    precision: str,
    workers: int | None,
    downloads: int,
) -> _Run:
    reporter, cluster = session()
    encoders = plan_inference(cluster.nodes(), workers, len(videos))
    store = Store.open_for(location, space)
    run = _Run()
    with cluster.running():
        from pipeline.stages.scrape import scrape_videos

        reporter.say(f"Scraping {counted(len(videos), 'video')} with {encoders.describe()}.")
        started = time.perf_counter()
        with (
            reporter.progress("scrape", len(videos), "videos") as set_progress,
            ShardWriter(store) as writer,
        ):
            for table in scrape_videos(videos, space, precision, encoders, downloads):
                writer.add(table)
                (row,) = table.drop_columns(["features", "thumbnails"]).to_pylist()
                run.outcomes[row["reason"] or OK] += 1
                run.totals["video_seconds"] += row["duration_seconds"]
                run.totals["frames"] += row["num_frames"]
                run.totals["encoded_frames"] += row["encoded_frames"]
                if row["reason"] and run.outcomes[row["reason"]] == 1:
                    failure = f"{row['id']} failed ({row['reason']}): {row['message']}"
                    run.first_failure = run.first_failure or failure
                    reporter.say(failure)
                set_progress(run.outcomes.total(), tally(run.failures))
        run.totals["seconds"] = time.perf_counter() - started
    return run


def _nothing_succeeded(run: _Run, videos: list[Video], ledger: Ledger) -> ActionmineError:
    if run.failures:
        return ActionmineError(f"No video succeeded: {tally(run.failures)}. {run.first_failure}")
    reasons = Counter(ledger.failed[video.id].reason for video in videos)
    return ActionmineError(
        f"No video succeeded: all failed before ({tally(reasons)}). --retry REASON tries again."
    )
