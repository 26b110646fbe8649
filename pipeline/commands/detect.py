"""`detect`: find actions in videos, and name them if classes are given."""

from pydantic import Field

from pipeline.annotations.idsets import SubsetSettings
from pipeline.annotations.results import Results, write_results
from pipeline.annotations.vocabulary import ClassSettings
from pipeline.baselines.proposals import ProposalFile
from pipeline.commands.calling import command
from pipeline.detection.finding import DetectionSettings, Finder, Naming, choose_classifier
from pipeline.detection.inputs import Inputs
from pipeline.engines.choice import choose_engine
from pipeline.files.paths import check_writable
from pipeline.messages.errors import ActionmineError, no_video_succeeded
from pipeline.messages.formatting import clock, counted, format_table
from pipeline.messages.progress import progress, say
from pipeline.schema.records import Result
from pipeline.schema.settings import File, Location, Locations
from pipeline.store.ledger import read_ledger
from pipeline.store.models import CURRENT, require_model
from pipeline.store.store import Store
from pipeline.workers.engine import Computing

_ROWS_PER_VIDEO = 10


class DetectResult(Result):
    model: str | None
    """None if `proposals` took its place."""
    videos: int
    detections: int
    failed: dict[str, str]
    """Videos that could not be fetched or decoded, with the reason."""
    output: str | None
    results: Results | None = Field(default=None, repr=False)
    """Each video's detections, best first. None if they went to `output`."""

    def summary(self) -> str:
        total = f"{counted(self.detections, 'detection')} in {counted(self.videos, 'video')}"
        failures = [f"{video} failed: {reason}" for video, reason in self.failed.items()]
        if self.results is None:
            return "\n".join([*failures, f"Wrote {total} to {self.output}."])
        rows = [
            [video, found["label"], *map(clock, found["segment"]), f"{found['score']:.3f}"]
            for video, detections in self.results.items()
            for found in detections[:_ROWS_PER_VIDEO]
        ]
        table = format_table(["video", "label", "start", "end", "score"], rows, text_columns=2)
        ending = f"The best {len(rows):,} of {total}. --output FILE writes all of them."
        return "\n".join([table, *failures, ending if len(rows) < self.detections else f"{total}."])


@command
def detect(
    videos: Locations | None = None,
    *,
    store: Location,
    model: str | None = None,
    proposals: File | None = None,
    output: File | None = None,
    classes: ClassSettings,
    naming: Naming,
    settings: DetectionSettings,
    listed: SubsetSettings,
    computing: Computing,
) -> DetectResult:
    """Find actions in videos. With classes, name them too.

    Args:
        videos: Files, folders, URLs, lists, or ids in the store. Default: all of the store.
        store: A folder or an s3:// prefix. It is only read.
        model: A model's name. Default: the current one.
        proposals: Name the segments of this ActivityNet results file, in place of the model's.
            --model then gives only the settings of Soft-NMS.
        output: Write ActivityNet results JSON in place of the table.
    """
    opened = Store.open(store)
    card = require_model(opened, model or CURRENT) if model or not proposals else None
    if output:
        check_writable(output)
    has_classes = classes.classes or classes.split or naming.class_vectors
    if settings.candidates and (has_classes or proposals or settings.max_detections):
        raise ActionmineError("--candidates takes no classes, --proposals or --max-detections.")
    given = ProposalFile(proposals) if proposals else None
    ledger = read_ledger(opened)
    inputs = Inputs.choose(videos, listed, opened, ledger, given)
    names, classifier = choose_classifier(opened, classes.read_names(), naming)
    finder = Finder(opened, card, given, names, classifier, settings, computing.precision)
    engine = choose_engine("ray" if computing.engine == "ray" else "local", None)

    results: Results = {}
    failed: dict[str, str] = {}
    with progress("detect", len(inputs), "videos") as set_progress:
        for video in inputs.features(opened, ledger, engine, computing.precision, failed):
            results[video.id] = finder.find(video)
            set_progress(len(results) + len(failed), "")
    if not results:
        raise no_video_succeeded(failed)
    for note in given.review() if given else []:
        say(note)
    if output:
        write_results(output, results)
    return DetectResult.model_construct(
        model=card.name if card and not given else None,
        videos=len(results),
        detections=sum(map(len, results.values())),
        failed=failed,
        output=str(output) if output else None,
        results=None if output else results,
    )
