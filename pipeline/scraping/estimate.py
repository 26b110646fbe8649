"""What a scrape will take, in storage and in hours."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.schema.records import Record
from pipeline.schema.settings import Location
from pipeline.scraping.pacing import Rates
from pipeline.scraping.planning import ScrapePlan
from pipeline.scraping.watching import ASSUMED_SECONDS
from pipeline.sources.ids import Video
from pipeline.store.activity import Pace, read_pace
from pipeline.store.space import UNDECIDED, FeatureSpace

_ASSUMED_DOWNLOAD_BITS_PER_SECOND = 400_000
_CLIP_DIMENSION = 512
_THUMBNAIL_BYTES = 25_000


class Terms(NamedTuple):
    encode: bool
    keep: bool
    rates: Rates


class Estimate(Record):
    videos: int
    """Those that the scrape would work on."""
    gigabytes: float
    """Added to the store."""
    hours: float | None
    """None until the store has measured a scrape."""
    least_hours: float | None
    """What the limit on a site's videos an hour allows."""
    measured_videos: int
    """Of the scrape that the figures come from. 0 if they are assumed."""

    def describe(self) -> str:
        if not self.videos:
            return "None is due."
        size = f"{_rounded(self.gigabytes)} GB"
        if self.gigabytes < 1:
            size = f"{_rounded(1000 * self.gigabytes)} MB"
        due = f"{self.videos:,} to do: about {size}"
        if self.hours is not None:
            basis = f"going by a scrape of {counted(self.measured_videos, 'video')}"
            return f"{due} and {_span(self.hours)}, {basis}."
        limit = f" and at least {_span(self.least_hours)}" if self.least_hours else ""
        return (
            f"{due}{limit}, if a video lasts {ASSUMED_SECONDS // 60} minutes. After a scrape "
            "with --limit 100, this command with --store gives measured figures and the hours."
        )


def estimate_for_store(plan: ScrapePlan, location: Location | None) -> Estimate:
    """The store may be unnamed, absent or out of reach."""
    try:
        plan = plan.for_store(location) if location else plan
    except ActionmineError as error:
        say(f"The estimate leaves the store out. {error}")
    terms = Terms(plan.encode, plan.keep, plan.rates)
    if plan.store is None:
        return estimate_scrape(plan.due, terms, None, UNDECIDED)
    return estimate_scrape(plan.due, terms, read_pace(plan.store, plan.encode), plan.store.space)


def estimate_scrape(
    due: Sequence[Video], terms: Terms, pace: Pace | None, space: FeatureSpace
) -> Estimate:
    if pace:
        shard_bytes = pace.shard_bytes / pace.videos
        download_bytes = pace.download_bytes / pace.videos
    else:
        values = ASSUMED_SECONDS * space.fps / space.stride * (space.dimension or _CLIP_DIMENSION)
        shard_bytes = 2 * values + _THUMBNAIL_BYTES if terms.encode else 0
        download_bytes = ASSUMED_SECONDS * _ASSUMED_DOWNLOAD_BITS_PER_SECOND / 8
    fetched = [video for video in due if not (video.is_local or video.copy)]
    by_site = Counter(filter(None, (video.host for video in fetched)))
    rates = {host: terms.rates.of(host) for host in by_site}
    least_hours = max((by_site[host] / rate for host, rate in rates.items() if rate), default=None)
    hours = max(len(due) * pace.seconds / pace.videos / 3600, least_hours or 0) if pace else None
    return Estimate(
        videos=len(due),
        gigabytes=(len(due) * shard_bytes + terms.keep * len(fetched) * download_bytes) / 1e9,
        hours=hours,
        least_hours=least_hours,
        measured_videos=pace.videos if pace else 0,
    )


def _span(hours: float) -> str:
    if hours < 1:
        return counted(max(1, round(60 * hours)), "minute")
    return f"{_rounded(hours)} hours" + (f" ({_rounded(hours / 24)} days)" if hours >= 72 else "")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
