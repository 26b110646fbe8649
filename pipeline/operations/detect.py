"""`detect`: find actions in videos, and name them if classes are given."""

from pathlib import Path

from pydantic import Field

from localizer.naming import Classifier, Fusion
from pipeline.annotations.matching import require_match
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.results import Results, as_detections, write_results
from pipeline.annotations.splits import Side, read_split
from pipeline.annotations.vocabulary import read_class_vectors, resolve_class_names
from pipeline.errors import ActionmineError
from pipeline.inference.inputs import Inputs
from pipeline.operations import arguments as types
from pipeline.operations.opening import read_ledger
from pipeline.operations.session import Result, operation, session
from pipeline.reporting import clock, counted, format_table
from pipeline.store.ledger import Ledger
from pipeline.store.models import CURRENT, require_model
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.textfiles import check_writable

_ROWS_PER_VIDEO = 10


class DetectResult(Result):
    model: str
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


@operation
def detect(
    videos: types.Locations | None = None,
    *,
    store: types.Location,
    model: str = CURRENT,
    classes: types.Texts | None = None,
    class_vectors: types.File | None = None,
    templates: types.Texts | None = None,
    open_set: bool | None = None,
    top_k: types.Count = 1,
    score: Fusion = "geometric",
    split: types.File | None = None,
    split_index: types.Index | None = None,
    only: Side | None = None,
    annotations: types.File | None = None,
    subset: str | None = None,
    max_detections: types.Count | None = None,
    min_score: types.Score = 0.0,
    precision: types.Precision = "auto",
    output: types.File | None = None,
) -> DetectResult:
    """Find actions in videos. With classes, name them too.

    Args:
        videos: Files, folders, URLs, lists, or ids in the store. Default: all of the store.
        store: A folder or an s3:// prefix. It is only read.
        model: A model's name, or current.
        classes: Names, or a .txt, .csv or .json file of names or of annotations.
        class_vectors: An .npz with a vector under each class's name, in place of the text encoder.
        templates: Prompts such as "a video of {}", averaged. Default: the plain name.
        open_set: Let Kinetics-400's other actions compete with the classes.
            Default: only for a single class, which would otherwise match everything.
        top_k: Classes kept for each candidate.
        score: How actionness and class score make the score: a mean, or one of them alone.
        split: Base and novel classes, in place of --classes.
        split_index: Which split, if the file has several.
        only: Only this side of the split: the constrained protocol.
        annotations: Only the stored videos that it lists.
        subset: Only this subset of --annotations.
        max_detections: For each video. Default: the model's cap, which grows with the length.
        min_score: Leave out detections that score less.
        precision: auto uses 16-bit floats where the hardware has them.
        output: Write ActivityNet results JSON in place of the table.
    """
    opened = Store.open(store)
    card = require_model(opened, model)
    if output:
        check_writable(output)
    ledger = read_ledger(opened)
    inputs = _choose_inputs(videos, annotations, subset, ledger)
    names = _choose_names(classes, split, split_index, only)
    classifier = None
    if class_vectors:
        if templates or open_set:
            raise ActionmineError("--templates and --open-set need --classes without vectors.")
        names, vectors = read_class_vectors(class_vectors, opened.space.dimension, names)
        classifier = Classifier(vectors, top_k=top_k, fusion=score)
    elif names:
        open_set = len(names) == 1 if open_set is None else open_set
        classifier = _from_texts(opened.space, names, templates or ["{}"], open_set, top_k, score)
    elif templates or open_set or top_k > 1 or score != "geometric":
        raise ActionmineError("--templates, --open-set, --top-k and --score need classes.")

    from pipeline.inference.detector import Detector

    detector = Detector(opened, card, precision)
    results: Results = {}
    failed: dict[str, str] = {}
    with session().reporter.progress("detect", len(inputs), "videos") as set_progress:
        for video in inputs.features(opened, ledger, precision, failed):
            if classifier:
                found, indices = detector.detect(video, classifier, max_detections)
                detections = as_detections(found, [names[index] for index in indices])
            else:
                detections = as_detections(detector.propose(video, max_detections))
            results[video.id] = [kept for kept in detections if kept["score"] >= min_score]
            set_progress(len(results) + len(failed), "")
    if not results:
        raise ActionmineError(
            "No video succeeded. {} failed: {}".format(*next(iter(failed.items())))
        )
    if output:
        write_results(output, results)
    return DetectResult.model_construct(
        model=card.name,
        videos=len(results),
        detections=sum(map(len, results.values())),
        failed=failed,
        output=str(output) if output else None,
        results=None if output else results,
    )


def _choose_inputs(
    videos: list[types.Location] | None,
    annotations: Path | None,
    subset: str | None,
    ledger: Ledger,
) -> Inputs:
    if subset and not annotations:
        raise ActionmineError("--subset needs --annotations.")
    if videos and annotations:
        raise ActionmineError("Give videos or --annotations, not both.")
    if videos:
        return Inputs.resolve(videos, ledger)
    if not ledger.stored:
        raise ActionmineError("The store has no encoded video. Name a file or a URL.")
    if not annotations:
        return Inputs(list(ledger.stored), [])
    annotated = read_annotations(annotations)
    name = f"{subset!r} in {annotations}" if subset else str(annotations)
    wanted = annotated.subset(subset) if subset else annotated.videos
    match = require_match(wanted, ledger.stored, name, "the store")
    session().reporter.say(match.describe(name, "the store"))
    return Inputs(list(match.found.values()), [])


def _choose_names(
    classes: list[str] | None, split_file: Path | None, split_index: int | None, only: Side | None
) -> list[str]:
    split = read_split(split_file, split_index)
    if split and classes:
        raise ActionmineError("Give --classes or --split, not both.")
    if only and not split:
        raise ActionmineError("--only needs --split.")
    if split and not split.names(only):
        raise ActionmineError(f"{split_file} has no {only or 'base or novel'} classes.")
    return split.names(only) if split else resolve_class_names(classes or [])


def _from_texts(
    space: FeatureSpace,
    names: list[str],
    templates: list[str],
    open_set: bool,
    top_k: int,
    fusion: Fusion,
) -> Classifier:
    if without := [template for template in templates if "{}" not in template]:
        raise ActionmineError(f"The template {without[0]!r} has no {{}} for the class's name.")
    space.require_encoder()
    from pipeline.inference.classes import embed_classes, other_actions
    from pipeline.scraping.encoding import backbone_of

    text = backbone_of(space).text
    if text is None:
        raise ActionmineError(
            f"The store's encoder {space.encoder} has no text side, so it cannot name actions. "
            "Use --class-vectors, or a store made with a CLIP encoder."
        )
    background = None
    if open_set:
        rivals = other_actions(names)
        session().reporter.say(
            f"{len(rivals)} other actions compete; --no-open-set turns that off."
        )
        background = embed_classes(text, rivals, templates)
    vectors = embed_classes(text, names, templates)
    return Classifier(vectors, text.logit_scale, top_k, fusion, background)
