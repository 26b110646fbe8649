"""The videos that a file names, for choosing or excluding them."""

from collections.abc import Collection
from pathlib import Path

from pipeline.annotations.matching import IdIndex, require_match
from pipeline.annotations.reading import find_annotation_table, read_annotations, video_in
from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import say
from pipeline.schema.settings import File, Settings
from pipeline.sources.lists import is_text_list, read_ids


class SubsetSettings(Settings):
    title = "Choosing videos by annotations"

    annotations: File | None = None
    """Only the videos that this file lists. detect ignores it beside named videos."""
    subset: str | None = None
    """Only this subset of --annotations."""

    def choose_among(self, videos: Collection[str], where: str) -> list[str]:
        if self.annotations is None:
            if self.subset:
                raise ActionmineError("--subset needs --annotations.")
            return list(videos)
        annotated = read_annotations(self.annotations)
        wanted = annotated.subset(self.subset) if self.subset else annotated.videos
        title = annotated.title(self.subset)
        match = require_match(wanted, videos, title, where)
        say(match.describe(title, where))
        return list(dict.fromkeys(match.found.values()))


def read_id_set(path: Path, subset: str | None = None) -> IdIndex:
    """The videos of annotations, or of one subset of them, or of a list."""
    if not path.exists():
        raise ActionmineError(f"There is no file {path}.")
    if subset is not None:
        return IdIndex(read_annotations(path).subset(subset, "--pool-subset"))
    if path.is_dir():
        return IdIndex(read_annotations(path).videos)
    table = find_annotation_table(path) if is_text_list(path) else None
    if table:
        return IdIndex({video_in(row, table, path) for row in table.rows})
    return IdIndex(read_ids(path))
