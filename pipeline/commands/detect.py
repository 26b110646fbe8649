"""`detect`: find actions in videos, and name them if classes are given."""

from pydantic import Field

from pipeline.annotations.idsets import SubsetSettings
from pipeline.annotations.results import Results, write_results
from pipeline.annotations.vocabulary import ClassSettings
from pipeline.baselines.proposals import ProposalFile
from pipeline.commands.calling import command
from pipeline.detection.finding import DetectionSettings, Finder
from pipeline.detection.inputs import Inputs
from pipeline.detection.naming import Naming, choose_namers
from pipeline.detection.ranking import Ranking
from pipeline.engines.choice import choose_engine
from pipeline.hits.delivery import Delivery
from pipeline.hits.listing import Hit, format_hits
from pipeline.hits.writing import is_for_people, write_hits
from pipeline.messages.errors import ActionmineError, no_video_succeeded, some_of
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.schema.records import Result
from pipeline.schema.settings import File, Location, Locations
from pipeline.store.ledger import read_ledger
from pipeline.store.models import CURRENT, require_model
from pipeline.store.store import Store
from pipeline.workers.engine import Computing

_MOST_ROWS = 50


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

    hits: list[Hit] | None = Field(default=None, repr=False)
    """The ranked list: each action once, from the cutoff on. None if only JSON was written."""
    cutoff: float | None = None
    cutoff_basis: str | None = None
    files: list[str] = Field(default_factory=list)
    """Those that `output` has led to."""

    def summary(self) -> str:
        lines = [f"{video} failed: {reason}" for video, reason in self.failed.items()]
        videos, detections = counted(self.videos, "video"), counted(self.detections, "detection")
        if self.hits is None:
            return "\n".join([*lines, f"Wrote {detections} in {videos} to {self.output}."])
        if self.hits and not self.output:
            lines.insert(0, format_hits(self.hits[:_MOST_ROWS], "label"))
        shown = (
            f"The best {_MOST_ROWS} of " if len(self.hits) > _MOST_ROWS and not self.output else ""
        )
        lines.append(
            f"{shown}{counted(len(self.hits), 'hit')} in {videos}, from --cutoff {self.cutoff:.3g} "
            f"({self.cutoff_basis})."
        )
        if self.files:
            lines.append(f"Wrote {some_of(self.files)}.")
        else:
            lines.append(f"--output FILE.csv writes this list, and FILE.json all {detections}.")
        clips = [hit.clip for hit in self.hits if hit.clip]
        if clips:
            lines.append(f"Cut {counted(len(clips), 'clip')}, such as {clips[0]}.")
        return "\n".join(lines)


@command
def detect(
    videos: Locations | None = None,
    *,
    store: Location,
    model: str | None = None,
    proposals: File | None = None,
    delivery: Delivery,
    classes: ClassSettings,
    naming: Naming,
    settings: DetectionSettings,
    listed: SubsetSettings,
    computing: Computing,
) -> DetectResult:
    """Find actions in videos. With classes, given or kept with the model, name them too.

    Args:
        videos: Files, folders, URLs, lists, or ids in the store. Default: all of the store.
        store: A folder or an s3:// prefix. It is only read.
        model: A model's name. Default: the current one.
        proposals: Name the segments of this ActivityNet results file, in place of the model's.
            --model then gives only the settings of Soft-NMS.
    """
    opened = Store.open(store)
    card = require_model(opened, model or CURRENT) if model or not proposals else None
    delivery.check()
    has_classes = classes.classes or classes.split or naming.class_vectors
    if settings.candidates and (has_classes or proposals or settings.max_detections):
        raise ActionmineError("--candidates takes no classes, --proposals or --max-detections.")
    if settings.agnostic and has_classes:
        raise ActionmineError("Give classes or --agnostic, not both.")
    output = delivery.output
    writes_json = output is not None and not is_for_people(output)
    for_people = not writes_json or delivery.clips is not None
    given = ProposalFile(proposals) if proposals else None
    ledger = read_ledger(opened)
    inputs = Inputs.choose(videos, listed, opened, ledger, given)
    keeper = None if settings.agnostic or settings.candidates else card
    namers = choose_namers(opened, keeper, classes.read_names(), naming, for_people)
    finder = Finder(opened, card, given, namers, settings, computing.precision)
    engine = choose_engine("ray" if computing.engine == "ray" else "local", None)

    results: Results = {}
    failed: dict[str, str] = {}
    ranking = Ranking(finder)
    with inputs.showing_progress("detect", ledger, lambda: len(results) + len(failed)):
        for video in inputs.features(opened, ledger, engine, computing.precision, failed):
            results[video.id], segments = finder.find(video)
            if for_people:
                ranking.add(video, segments)
    if not results:
        raise no_video_succeeded(failed)
    for note in given.review() if given else []:
        say(note)
    hits = delivery.complete(ranking.hits(), opened, ledger, inputs.new)
    files = []
    if output and writes_json:
        write_results(output, results)
        files = [output]
    elif output:
        files = write_hits(output, hits)
    return DetectResult.model_construct(
        model=card.name if card and not given else None,
        videos=len(results),
        detections=sum(map(len, results.values())),
        failed=failed,
        output=str(output) if output else None,
        results=None if output else results,
        hits=hits if for_people else None,
        cutoff=ranking.cutoff if for_people else None,
        cutoff_basis=ranking.basis if for_people else None,
        files=list(map(str, files)),
    )
