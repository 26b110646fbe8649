"""`export annotations`: a store's corrections, or a converted file, for another tool."""

from pipeline.annotations.corrected import with_corrections
from pipeline.annotations.export import Export
from pipeline.annotations.reading import FormatSettings
from pipeline.annotations.writing import ToolFormat, check_output, write_annotations
from pipeline.commands.calling import command
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted
from pipeline.schema.records import Result
from pipeline.schema.settings import File, Location
from pipeline.store.corrections import read_corrections
from pipeline.store.ids import match_ids
from pipeline.store.ledger import Ledger, read_ledger
from pipeline.store.store import Store


class ExportAnnotationsResult(Result):
    videos: int
    segments: int
    partly_reviewed: list[str]
    """Those among the videos in which not every action may be marked."""
    files: list[str]

    def summary(self) -> str:
        segments, videos = counted(self.segments, "segment"), counted(self.videos, "video")
        lines = [f"Wrote {segments} of {videos} to {some_of(self.files)}."]
        if self.partly_reviewed:
            lines.append(
                f"Only partly reviewed: {some_of(self.partly_reviewed)}. Whatever reads this takes "
                "their rest for background. --complete leaves them out."
            )
        return "\n".join(lines)


@command
def export_annotations(
    file: File | None = None,
    *,
    output: File,
    store: Location | None = None,
    format: ToolFormat | None = None,
    complete: bool = False,
    formats: FormatSettings,
) -> ExportAnnotationsResult:
    """Write a store's corrections, or convert a file of annotations.

    Args:
        file: Annotations to convert, in place of the store's corrections.
        output: A .csv, .json, .eaf or .boris file. ELAN gets a file for each video.
        store: A folder or an s3:// prefix. Beside a file, it only tells where the videos are.
        format: A tool whose files end in .json.
        complete: Only the corrected videos that are marked as complete.
    """
    if file is None and store is None:
        raise ActionmineError("Give a file to convert, or a --store with corrections.")
    check_output(output, format, formats.fps)
    opened = None if store is None else Store.open(store)
    ledger = read_ledger(opened) if opened else Ledger()
    if file:
        annotations = formats.read(file)
    else:
        assert opened
        wanted = {
            video: one
            for video, one in read_corrections(opened).items()
            if one.complete or (one.segments and not complete)
        }
        annotations = with_corrections(None, wanted, ledger.stored, "training", "validation")
        if not annotations.videos:
            raise ActionmineError(
                "The store has no such corrections. `actionmine review` makes them."
            )
    stored = {
        name: ledger.stored[id_]
        for name, id_ in match_ids(annotations.videos, ledger.stored).found.items()
    }
    annotations.durations = {
        n: video.duration_seconds for n, video in stored.items()
    } | annotations.durations
    sources = {name: video.source for name, video in stored.items()}
    files = write_annotations(output, format, Export(annotations, sources, formats.fps))
    return ExportAnnotationsResult(
        videos=len(annotations.videos),
        segments=sum(len(entry.marked) for entry in annotations.videos.values()),
        partly_reviewed=[
            v for v, entry in annotations.videos.items() if entry.rejected is not None
        ],
        files=list(map(str, files)),
    )
