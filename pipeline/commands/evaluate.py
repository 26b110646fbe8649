"""`evaluate`: score results files against annotations, under the paper's protocols."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from pipeline.annotations.classes import class_key
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Annotations
from pipeline.annotations.matching import match_ids, require_match
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.results import Results, read_results
from pipeline.annotations.scoring import (
    THUMOS_TIOU,
    Scores,
    ScoresBySide,
    Videos,
    mean_of,
    parse_thresholds,
    restricted,
    score_results,
)
from pipeline.annotations.splits import Side, Split, read_splits
from pipeline.commands.calling import command
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted, format_table
from pipeline.messages.progress import say
from pipeline.schema.records import Result
from pipeline.schema.settings import File, Files, Index, as_list


class Run(ScoresBySide):
    """One results file under one split."""

    results: str
    agnostic: bool
    videos: int
    videos_without_results: int
    ignored_videos: int
    """Those with results that are outside the subset."""
    excluded_videos: int
    """Those of the subset that the results file takes out of the evaluation."""


class EvaluateResult(ScoresBySide, Result):
    """The mean over the runs."""

    runs: list[Run]
    show_classes: bool = Field(default=False, exclude=True)

    def summary(self) -> str:
        def row(name: str, figures: Iterable[float]) -> list[str]:
            values = list(figures)
            return [name, *(f"{value:.2f}" for value in [*values, sum(values) / len(values)])]

        measure = "AP" if self.runs[0].agnostic else "mAP"
        sides: dict[str, Scores | None] = {"": self, ", base": self.base, ", novel": self.novel}
        rows = [row(measure + side, part.map.values()) for side, part in sides.items() if part]
        rows.append(row("recall", self.recall.values()))
        title = "Class-agnostic, in percent" if self.runs[0].agnostic else "In percent"
        if len(self.runs) > 1:
            title += f", the mean of {len(self.runs)} runs"
            rows += [
                row(f"{n}: {run.results}", run.map.values()) for n, run in enumerate(self.runs)
            ]
        if excluded := max(run.excluded_videos for run in self.runs):
            title += f", without {counted(excluded, 'excluded video')}"
        if self.show_classes:
            rows += [row(name, ap.values()) for name, ap in self.per_class.items()]
        return f"{title}:\n" + format_table(["tIoU", *self.map, "average"], rows)


@command
def evaluate(
    results: Files,
    *,
    annotations: File,
    subset: str | None = None,
    tiou: Annotated[list[str | float], BeforeValidator(as_list)] | None = None,
    split: File | None = None,
    split_index: Index | None = None,
    only: Side | None = None,
    agnostic: bool = False,
    per_class: bool = False,
) -> EvaluateResult:
    """Score detections with ActivityNet's mAP.

    Args:
        results: ActivityNet results JSON. Several files, such as one a split, are averaged.
        annotations: A JSON or CSV file, or THUMOS14's folder.
        subset: The videos to score. Needed if the annotations have several subsets.
        tiou: Such as 0.3,0.5, or activitynet for 0.5 to 0.95. Default: 0.3 to 0.7.
        split: Base and novel classes, to score each side too. A list of splits is averaged.
        split_index: Only this split of the list.
        only: The constrained protocol: only this side's classes, on the videos that hold them.
        agnostic: Ignore the labels.
        per_class: Print each class's AP too.
    """
    annotated = read_annotations(annotations)
    splits: Sequence[Split | None] = read_splits(split, split_index) or [None]
    if only and not split:
        raise ActionmineError("--only needs --split.")
    if len(splits) > 1 and len(results) not in (1, len(splits)):
        raise ActionmineError(
            f"{split} has {len(splits)} splits, but there are {len(results)} results files. "
            "Give one a split, in order, or choose a split with --split-index."
        )
    thresholds = parse_thresholds(tiou or THUMOS_TIOU)
    videos = annotated.subset(subset)
    runs = []
    for number, path in enumerate(results):
        scored, found, outside = _read_for(videos, annotated.title(subset), path)
        ignores_labels = agnostic or _has_only_proposals(found, annotated, path)
        for classes in splits if len(results) == 1 else [splits[number % len(splits)]]:
            if classes:
                classes.require_covers(annotated)
            scope = restricted(scored, classes.keys(only)) if classes and only else scored
            scores = score_results(found, scope, thresholds, ignores_labels, classes)
            runs.append(
                Run(
                    **dict(scores),
                    results=str(path),
                    agnostic=ignores_labels,
                    videos=len(scope),
                    videos_without_results=len(scope.keys() - found.keys()),
                    ignored_videos=outside,
                    excluded_videos=len(videos) - len(scored),
                )
            )
    return EvaluateResult(**dict(mean_of(runs)), runs=runs, show_classes=per_class)


def _read_for(videos: Videos, name: str, path: Path) -> tuple[Videos, Results, int]:
    """The videos to score, the results under their ids, and how many other videos have some."""
    file = read_results(path)
    results, excluded = file.results, match_ids(videos, file.excluded_videos).found
    if excluded:
        left_out = f"{counted(len(excluded), 'video')} that {path} excludes"
        say(f"Not scored: {left_out} ({some_of(excluded)}).")
        videos = {video: entry for video, entry in videos.items() if video not in excluded}
    if not videos:
        raise ActionmineError(f"No video of {name} is left to score.")
    match = require_match(videos, results, name, str(path))
    outside = len(results.keys() - match.found.values())
    ignored = f" Ignored the results of {counted(outside, 'other video')}." if outside else ""
    say(match.describe(name, str(path)) + ignored)
    return videos, {video: results[other] for video, other in match.found.items()}, outside


def _has_only_proposals(found: Results, annotations: Annotations, path: Path) -> bool:
    """Whether the results name no classes. Names that the annotations lack are reported."""
    labels = {d.get("label", AGNOSTIC_LABEL) for video in found.values() for d in video}
    if labels == {AGNOSTIC_LABEL}:
        return True
    known = set(map(class_key, annotations.classes))
    unknown = sorted(label for label in labels if class_key(label) not in known)
    if unknown and len(unknown) == len(labels):
        raise ActionmineError(
            f"No label of {path} ({some_of(unknown, 3)}) is a class of {annotations.source} "
            f"({some_of(annotations.classes, 3)}). --agnostic ignores the labels."
        )
    if unknown:
        say(f"Ignored labels that are not annotated: {some_of(unknown)}.")
    return False
