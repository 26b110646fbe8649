"""Turning sources of any kind into one list of distinct videos."""

import mimetypes
import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from pipeline.files.paths import user_path
from pipeline.messages.errors import ActionmineError
from pipeline.sources.ids import Video, has_video_suffix, unsigned, web_video
from pipeline.sources.lists import read_list
from pipeline.store.ledger import KEPT_FOLDER, kept_videos
from pipeline.store.storage import open_storage
from pipeline.store.store import Store


def resolve_sources(sources: Iterable[str | Path]) -> list[Video]:
    """The videos in the order given, each once."""
    videos: dict[str, Video] = {}
    for source in map(str, sources):
        found = _videos_of(source)
        if not found:
            raise ActionmineError(f"{source} holds no videos.")
        for video in found:
            first = videos.setdefault(video.id, video)
            if first.copy or video.copy:
                # A store has the source without its secrets, so only the id can be compared.
                listed = video if first.copy else first
                videos[video.id] = listed._replace(copy=first.copy or video.copy)
            elif first is not video and unsigned(first.source) != unsigned(video.source):
                raise ActionmineError(
                    f"Two videos have the id {video.id!r}: {first.source} and {video.source}. "
                    "Rename one, or list them in a table with an `id` column."
                )
    return list(videos.values())


def _videos_of(source: str) -> list[Video]:
    store = _store_at(source)
    if store:
        return _kept_videos(store)
    if source.startswith("s3://"):
        return _s3_videos(source.rstrip("/"))
    video = web_video(source) if "://" in source else None
    if video:
        return [video]
    path = user_path(source)
    if path.is_dir():
        return _folder_videos(path)
    if path.exists():
        kind = mimetypes.guess_type(path.name)[0] or ""
        is_media = has_video_suffix(path.name) or kind.startswith(("video/", "audio/", "image/"))
        return [_file_video(path)] if is_media else read_list(path)
    # A mistyped folder name can have 11 letters too, so a bare id is accepted only in a list.
    raise ActionmineError(f"There is no file or folder {source!r}, and it is not an http(s) URL.")


def _store_at(source: str) -> Store | None:
    """A store can be named by its folder of videos too."""
    is_prefix = source.startswith("s3://") and not has_video_suffix(source)
    if not is_prefix and ("://" in source or not user_path(source).is_dir()):
        return None
    parent, _, name = source.rstrip("/").rpartition("/")
    is_videos = name == KEPT_FOLDER and parent not in ("", "s3:/")
    return Store.find(source) or (Store.find(parent) if is_videos else None)


def _kept_videos(store: Store) -> list[Video]:
    root = store.storage.location
    videos = [Video(v.id, v.source, f"{root}/{v.kept}") for v in kept_videos(store)]
    if not videos:
        raise ActionmineError(f"The store {root} keeps no videos. --keep-videos makes it do so.")
    return videos


def _folder_videos(folder: Path) -> list[Video]:
    videos = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        # Hidden files include the `._clip.mp4` that macOS leaves beside each `clip.mp4`.
        names = (name for name in files if has_video_suffix(name) and not name.startswith("."))
        videos += [_file_video(Path(parent, name)) for name in sorted(names)]
    return videos


def _file_video(path: Path) -> Video:
    absolute = path.parent.resolve() / path.name
    try:
        str(absolute).encode()
    except UnicodeEncodeError:
        raise ActionmineError(f"The name {str(path)!r} is not UTF-8. Rename the file.") from None
    return Video(path.stem, str(absolute))


def _s3_videos(source: str) -> list[Video]:
    urls = [source]
    if not has_video_suffix(source):
        urls = [f"{source}/{key}" for key in open_storage(source).names("")]
    return [Video(PurePosixPath(url).stem, url) for url in urls if has_video_suffix(url)]
