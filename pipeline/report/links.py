"""From a video's source to an address that opens it at a given second."""

from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import urlsplit

from pipeline.sources.ids import is_web_url, web_video

_YOUTUBE = "https://www.youtube.com/watch?v="
_LONGEST = 1000
# What `import features` records as a source.
_ARRAY_SUFFIXES = (".npy", ".npz")


class Link(NamedTuple):
    site: str
    before: str
    after: str
    """The whole seconds go between the two."""


def link_to(source: str) -> Link | None:
    """None for anything but an http(s) URL or a video file."""
    link = None
    if is_web_url(source) and (video := web_video(source)):
        site = (urlsplit(video.source).hostname or "").removeprefix("www.")
        # `web_video` spells every YouTube video's address the same way.
        if video.source == f"{_YOUTUBE}{video.id}":
            link = Link(site, f"{video.source}&t=", "s")
        elif site:
            link = Link(site, f"{source.partition('#')[0]}#t=", "")
    elif source.startswith("/") and not source.lower().endswith(_ARRAY_SUFFIXES):
        # With two slashes in front, a browser on Windows would ask another machine.
        link = Link("file", f"{PurePosixPath('/', source.lstrip('/')).as_uri()}#t=", "")
    return link if link and len(link.before.encode()) <= _LONGEST else None
