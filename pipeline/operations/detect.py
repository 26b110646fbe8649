"""`detect`: find actions in videos, and name them if classes are given."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from localizer.naming import Fusion, best_of_each_class
from localizer.settings import Architecture
from pipeline.annotations.matching import require_match
from pipeline.annotations.results import Detection, Results, as_detections, write_results
from pipeline.annotations.splits import Side
from pipeline.annotations.vocabulary import choose_class_names
from pipeline.baselines.proposals import ProposalFile
from pipeline.errors import ActionmineError, no_video_succeeded
from pipeline.formatting import clock, counted, format_table
from pipeline.inference.inputs import Inputs
from pipeline.operations.support import arguments as types
from pipeline.operations.support.classifiers import Naming, choose_classifier
from pipeline.operations.support.opening import read_ledger
from pipeline.operations.support.session import Result, operation, session
from pipeline.operations.support.subsets import annotated_among
from pipeline.paths import check_writable
from pipeline.store.features import VideoFeatures
from pipeline.store.ledger import Ledger
from pipeline.store.models import CURRENT, ModelCard, require_model
from pipeline.store.store import Store

if TYPE_CHECKING:
    from pipeline.inference.detector import Detector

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


@operation
def detect(
    videos: types.Locations | None = None,
    *,
    store: types.Location,
    model: str | None = None,
    proposals: types.File | None = None,
    classes: types.Texts | None = None,
    class_vectors: types.File | None = None,
    templates: types.Texts | None = None,
    prompts: str | None = None,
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
    candidates: bool = False,
    precision: types.Precision = "auto",
    output: types.File | None = None,
) -> DetectResult:
    """Find actions in videos. With classes, name them too.

    Args:
        videos: Files, folders, URLs, lists, or ids in the store. Default: all of the store.
        store: A folder or an s3:// prefix. It is only read.
        model: A model's name. Default: the current one.
        proposals: Name the segments of this ActivityNet results file, in place of the model's.
            --model then gives only the settings of Soft-NMS.
        classes: Names, or a .txt, .csv or .json file of names or of annotations.
        class_vectors: An .npz with a vector under each class's name, in place of the text encoder.
        templates: Prompts such as "a video of {}", averaged. Default: the plain name.
        prompts: Name the actions with these prompts, which `baseline prompts` has learned.
        open_set: Let Kinetics-400's other actions compete with the classes.
            Default: only for a single class, which would otherwise match everything.
        top_k: Classes kept for each candidate.
        score: How actionness and class score make the score: a mean, or one of them alone.
        split: Base and novel classes, in place of --classes.
        split_index: Which split, if the file has several.
        only: Only this side of the split: the constrained protocol.
        annotations: If no video is named, only the stored ones that it lists.
        subset: Only this subset of --annotations.
        max_detections: For each video. Default: the model's cap, which grows with the length.
        min_score: Leave out detections that score less.
        candidates: Give all of the model's candidates, unnamed and before Soft-NMS.
        precision: auto uses 16-bit floats where the hardware has them.
        output: Write ActivityNet results JSON in place of the table.
    """
    opened = Store.open(store)
    card = require_model(opened, model or CURRENT) if model or not proposals else None
    if output:
        check_writable(output)
    if candidates and (classes or split or class_vectors or proposals or max_detections):
        raise ActionmineError("--candidates takes no classes, --proposals or --max-detections.")
    given = ProposalFile(proposals) if proposals else None
    ledger = read_ledger(opened)
    inputs = _choose_inputs(videos, annotations, subset, ledger, given)
    names, classifier = choose_classifier(
        opened,
        choose_class_names(classes, split, split_index, only),
        Naming(class_vectors, templates, prompts, open_set, top_k, score),
    )
    if given and not classifier:
        raise ActionmineError("--proposals needs classes. `evaluate` scores them as they are.")
    detector = None if given else _load_detector(opened, card, precision)
    source, settings = given or detector, card.architecture if card else Architecture()
    assert source

    def find(video: VideoFeatures) -> list[Detection]:
        if classifier is None:
            assert detector
            if candidates:
                found = detector.candidates(video)
                # Rounding could change which of two nearly equal ones Soft-NMS takes first.
                return as_detections(found[np.argsort(-found.scores)], rounded=False)
            return as_detections(detector.propose(video, max_detections))
        _, features, seconds = video
        named = classifier.name(source.candidates(video), features, opened.space.grid)
        found, indices = best_of_each_class(named, len(features), seconds, settings, max_detections)
        return as_detections(found, [names[index] for index in indices])

    results: Results = {}
    failed: dict[str, str] = {}
    with session().reporter.progress("detect", len(inputs), "videos") as set_progress:
        for video in inputs.features(opened, ledger, precision, failed):
            results[video.id] = [kept for kept in find(video) if kept["score"] >= min_score]
            set_progress(len(results) + len(failed), "")
    if not results:
        raise no_video_succeeded(failed)
    for note in given.review() if given else []:
        session().reporter.say(note)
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


def _load_detector(store: Store, card: ModelCard | None, precision: str) -> "Detector":
    from pipeline.inference.detector import Detector

    assert card
    return Detector(store, card, precision)


def _choose_inputs(
    videos: list[types.Location] | None,
    annotations: Path | None,
    subset: str | None,
    ledger: Ledger,
    given: ProposalFile | None,
) -> Inputs:
    # No error beside --annotations, which a settings file often gives to every command.
    if videos:
        return Inputs.resolve(videos, ledger)
    if not ledger.stored:
        raise ActionmineError("The store has no encoded video. Name a file or a URL.")
    stored = annotated_among(ledger.stored, "the store", annotations, subset)
    if given and not annotations:
        match = require_match(given.by_video, stored, str(given.path), "the store")
        session().reporter.say(match.describe(str(given.path), "the store"))
        stored = list(dict.fromkeys(match.found.values()))
    return Inputs(stored, [])
