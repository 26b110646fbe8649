"""Whether a source is the video that the store has under its id."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pipeline.files.suffixes import has_video_suffix
from pipeline.messages.errors import ActionmineError, redact_url, some_of
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.sources.ids import Video
from pipeline.store.ledger import Ledger, StoredVideo

# A server may move, and the path then still names the same video.
_SERVER = re.compile(r"^https?://[^/?#]*", re.IGNORECASE)
_COMPARED_BYTES = 2**16


def is_same_source(source: str, recorded: str) -> bool:
    if source == recorded or not recorded:
        return True
    return _SERVER.sub("", redact_url(source)) == _SERVER.sub("", recorded)


def under_stored_ids(videos: list[Video], ledger: Ledger, folder_ids: bool) -> list[Video]:
    """A file keeps the id that it has in the store, with its folder or without."""
    unsure = {
        video.source
        for video in videos
        if not video.host and (folder_ids or "/" not in video.id)
        if video.id not in ledger.stored or ledger.stored[video.id].source != video.source
    }
    if not unsure:
        return videos
    known = {s.source: video for video, s in ledger.stored.items() if s.source in unsure}
    renamed = []
    for video in videos:
        stored = known.get(video.source)
        if stored and _is_file_id(stored, video.source) and _is_file_id(video.id, video.source):
            video = video._replace(id=stored)
        renamed.append(video)
    return renamed


def _is_file_id(video: str, source: str) -> bool:
    """Not one from a list's own column."""
    return video == Path(source).stem or video.endswith(f"/{Path(source).name}")


def check_sources(videos: Sequence[Video], ledger: Ledger) -> int:
    """Refuses a file that is known not to be the stored one, and counts those that may not be."""
    others, changed = {}, []
    for video in videos:
        stored, waiting = ledger.stored.get(video.id), ledger.unfinished.get(video.id)
        known = stored or (waiting if waiting and waiting.kept else None)
        if known is None or video.copy:
            continue
        if not is_same_source(video.source, known.source):
            others[video.id] = video.source, known.source
        elif stored and _has_changed(video, stored):
            changed.append(video.id)
    advice = "To take both, give --folder-ids, or list them in a table with an `id` column."
    for video_id, (source, recorded) in others.items():
        if _are_two_files(source, recorded):
            raise ActionmineError(
                f"The id {video_id!r} of {source} already belongs to another source, "
                f"{recorded}. {advice}"
            )
    if others:
        first = next(iter(others))
        say(
            f"Skipped {counted(len(others), 'video')} whose id already belongs to another source, "
            f"such as {first!r} to {others[first][1]}. That is right if they have only "
            f"moved. {advice}"
        )
    if changed:
        say(
            f"These files have been written since they were encoded: {some_of(changed)}. If they "
            "are other videos now, `remove` them and scrape with --retry removed."
        )
    return len(others)


def is_outdated(video: Video, stored: StoredVideo) -> bool:
    """Whether a removed video's features may not be those of this source."""
    with suppress(OSError):
        # A file that is moved into its place keeps its time of writing, but not this one.
        if video.is_local and 1000 * Path(video.source).stat().st_ctime > stored.finished_at:
            return True
    return not is_same_source(video.source, stored.source)


def _has_changed(video: Video, stored: StoredVideo) -> bool:
    with suppress(OSError):
        return video.is_local and 1000 * Path(video.source).stat().st_mtime > stored.finished_at
    return False


def _are_two_files(first: str, second: str) -> bool:
    """False also if one of them cannot be read, or holds imported features."""
    if not has_video_suffix(second):
        return False
    with suppress(OSError):
        return _sample_of(Path(first)) != _sample_of(Path(second))
    return False


def _sample_of(path: Path) -> tuple[int, bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - _COMPARED_BYTES) // 2)
        return size, file.read(_COMPARED_BYTES)
