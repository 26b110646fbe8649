"""What every format of list is parsed into, and the names of its columns."""

from typing import NamedTuple

SPELLINGS = {
    "id": ["id", "videoid", "ids", "videoids"],
    "source": [
        *("url", "videourl", "contenturl", "link", "videolink", "youtubeurl", "youtubelink"),
        *("youtubeid", "ytid", "urls", "videourls", "links", "videolinks", "youtubeids"),
        *("uri", "href", "path", "videopath", "filepath", "file", "filename", "video", "source"),
    ],
}


class Entry(NamedTuple):
    """One video of a list. The values are as the file has them, and not checked yet."""

    place: str
    """Such as `line 7`."""
    source: object
    id: object = None
