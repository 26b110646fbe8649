"""Video ids, and the addresses behind them."""

import hashlib
import re
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".f4v", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg"}
    | {".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"}
)
# ActivityNet writes YouTube ids with a `v_` in front.
_YOUTUBE_ID = re.compile(r"(?:v_)?([\w-]{11})", re.ASCII)
_YOUTUBE_HOST = re.compile(r"(?:\w+\.)?(?:youtube(?:-nocookie)?\.com|youtu\.be)")
_YOUTUBE_PATH = re.compile(r"/(?:(?:shorts|embed|live|v)/)?([\w-]{11})/?", re.ASCII)


class Video(NamedTuple):
    id: str
    source: str
    """An http(s) URL, an s3:// URL or an absolute path."""


def is_web_url(text: str) -> bool:
    return re.fullmatch(r"https?://[^\s/?#]+(?:[/?#].*)?", text, re.IGNORECASE) is not None


def has_video_suffix(name: str) -> bool:
    return PurePath(name).suffix.lower() in VIDEO_SUFFIXES


def web_video(text: str) -> Video | None:
    """The video that a YouTube id or a URL stands for, or None if the text is neither."""
    if bare := _YOUTUBE_ID.fullmatch(text):
        return _youtube(bare[1])
    if _YOUTUBE_HOST.fullmatch(text.partition("/")[0]):
        text = f"https://{text}"
    if not is_web_url(text):
        return None
    try:
        url = urlsplit(text)
    except ValueError:
        return None
    if _YOUTUBE_HOST.fullmatch(url.hostname or ""):
        in_query = _YOUTUBE_ID.fullmatch(parse_qs(url.query).get("v", [""])[0])
        if found := in_query or _YOUTUBE_PATH.fullmatch(url.path):
            return _youtube(found[1])
    name = re.sub(r"[^\w.-]+", "_", PurePosixPath(unquote(url.path)).stem)[:80] or "video"
    return Video(f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}", text)


def _youtube(video_id: str) -> Video:
    return Video(video_id, f"https://www.youtube.com/watch?v={video_id}")
