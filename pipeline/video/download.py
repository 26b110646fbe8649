"""Fetching one video from the web with yt-dlp, or from S3."""

import logging
import re
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from yt_dlp import YoutubeDL
from yt_dlp.utils import DownloadError

from pipeline.errors import ActionmineError
from pipeline.store.storage import open_storage
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import DEFAULT_LIMITS

# In this order: YouTube's throttling can begin with "Video unavailable".
_WORDING = {
    Reason.THROTTLED: r"not a bot|try again later|rate-limited|HTTP Error 429|captcha",
    Reason.SETUP: r"JavaScript runtime|PO Token|cookies are no longer valid|Netscape format"
    r"|No space left on device",
    Reason.RESTRICTED: r"in your country|confirm your age|age-restricted|members"
    r"|HTTP Error 4(01|51)",
    Reason.LIVE: r"live event|Premieres in",
    Reason.GONE: r"Private video|is private|removed|terminated|copyright claim|Video unavailable"
    r"|HTTP Error 4(04|10)",
    Reason.NOT_A_VIDEO: r"Unsupported URL|No video formats",
}
_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


def classify(message: str) -> Reason:
    """An unknown message counts as a network fault, so that the video gets another try."""
    message = re.sub(r"https?://\S+", "", message)
    matches = (reason for reason, words in _WORDING.items() if re.search(words, message, re.I))
    return next(matches, Reason.NETWORK)


def download(source: str, folder: Path, min_side: int) -> Path:
    """Fetch into an empty folder the smallest version whose shorter side has `min_side` pixels."""
    if source.startswith("s3://"):
        return _download_object(source, folder)
    try:
        with YoutubeDL(_options(source, folder, min_side)) as downloader:
            info = downloader.extract_info(source)
    except DownloadError as error:
        message = str(error).removeprefix("ERROR: ")
        raise VideoFailure(classify(message), message) from error
    files = list(folder.iterdir())
    if len(files) != 1:
        raise VideoFailure(Reason.NOT_A_VIDEO, f"yt-dlp found no video in {info.get('title')!r}.")
    return files[0]


def _options(url: str, folder: Path, min_side: int) -> dict[str, Any]:
    is_loopback = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
    return {
        "format": "bestvideo*/best",
        "format_sort": [f"+res:{min_side}"],
        "paths": {"home": str(folder)},
        "outtmpl": "video.%(ext)s",
        "noplaylist": True,
        "lazy_playlist": True,
        "match_filter": _check_before_download,
        "progress_hooks": [_check_progress],
        # By default a missing fragment is skipped, which shifts every later time.
        "skip_unavailable_fragments": False,
        "fixup": "never",
        "retries": 3,
        "fragment_retries": 3,
        "socket_timeout": 30,
        "proxy": "" if is_loopback else None,
        "logger": _log,
        "noprogress": True,
        "color": "no_color",
    }


def _check_before_download(info: dict[str, Any], *, incomplete: object = False) -> None:
    """Raises where a yt-dlp filter would skip the video without a word."""
    if (info.get("playlist_index") or 1) > 1:
        raise VideoFailure(Reason.NOT_A_VIDEO, "The address leads to several videos.")
    if info.get("is_live") or info.get("live_status") == "is_upcoming":
        raise VideoFailure(Reason.LIVE, "It is a live stream.")
    DEFAULT_LIMITS.check_duration(info.get("duration"))
    DEFAULT_LIMITS.check_bytes(info.get("filesize"))


def _check_progress(progress: dict[str, Any]) -> None:
    DEFAULT_LIMITS.check_bytes(progress.get("total_bytes") or progress.get("downloaded_bytes"))


def _download_object(url: str, folder: Path) -> Path:
    prefix, _, name = url.rpartition("/")
    path = folder / "video"
    try:
        with open_storage(prefix).open(name) as stored, path.open("wb") as file:
            DEFAULT_LIMITS.check_bytes(stored.seek(0, 2))
            stored.seek(0)
            shutil.copyfileobj(stored, file, 32 * 2**20)
    except ActionmineError as error:
        raise VideoFailure(Reason.NETWORK, str(error)) from error
    return path
