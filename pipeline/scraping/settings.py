"""The settings of a scrape."""

from typing import Annotated

from cyclopts import Parameter
from pydantic import BeforeValidator

from pipeline.encoders.description import EncodingSettings
from pipeline.schema.settings import Count, File, Files, Rate, Settings, as_list
from pipeline.store.writer import SHARD_SECONDS
from pipeline.video.failures import Reason
from pipeline.video.limits import DEFAULT_LIMITS, Limits


class SourceSettings(Settings):
    title = "Choosing videos"

    limit: Count | None = None
    """Take only the first videos of the sources."""
    exclude: Files | None = None
    """Lists or annotations whose videos are not scraped."""
    retry: Annotated[list[Reason], BeforeValidator(as_list)] | None = None
    """Try again the videos that failed for these reasons, or were removed."""


class DownloadSettings(Settings):
    title = "Downloading"

    keep_videos: bool = False
    """Keep the downloads in the store."""
    downloads: Count = 4
    """Downloads at a time."""
    videos_per_hour: Rate | None = None
    """The most that the whole cluster asks of one site."""
    patience: Rate | None = None
    """Seconds to wait for a site in trouble. Default: 7200, or 60 early in a run."""
    cookies: File | None = None
    """A cookies.txt file. It is only read."""
    proxy: str | None = None
    """Such as socks5://127.0.0.1:1080."""
    yt_dlp_options: Annotated[str, Parameter(allow_leading_hyphen=True)] | None = None
    """Others of its options, in quotes: "--limit-rate 2M"."""


class ScrapeSettings(Settings):
    title = "Storing"

    sources: SourceSettings = SourceSettings()
    download: DownloadSettings = DownloadSettings()
    limits: Limits = DEFAULT_LIMITS
    encoding: EncodingSettings = EncodingSettings()
    shard_seconds: Rate = SHARD_SECONDS
    """How long a shard stays open, and so the most work that a kill can cost."""
