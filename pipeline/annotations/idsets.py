"""The videos that a file names, for choosing or excluding them."""

from pathlib import Path

from pipeline.annotations.matching import IdIndex
from pipeline.annotations.reading import find_annotation_table, read_annotations, video_in
from pipeline.errors import ActionmineError
from pipeline.sources.lists import is_text_list, read_ids


def read_id_set(path: Path, subset: str | None = None) -> IdIndex:
    """The videos of annotations, or of one subset of them, or of a list."""
    if not path.exists():
        raise ActionmineError(f"There is no file {path}.")
    if subset is not None:
        return IdIndex(read_annotations(path).subset(subset, "--pool-subset"))
    if path.is_dir():
        return IdIndex(read_annotations(path).videos)
    if is_text_list(path) and (table := find_annotation_table(path)):
        return IdIndex({video_in(row, table, path) for row in table.rows})
    return IdIndex(read_ids(path))
