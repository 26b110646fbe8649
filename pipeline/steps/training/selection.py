"""Selects the videos that a model may train on, with labels or with pseudo-labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from localizer.timeline.scheme import POINT_SECONDS
from pipeline.annotations.class_names import class_key
from pipeline.annotations.dataset import Annotations, class_keys, segments_of
from pipeline.annotations.lengths import leave_out_misfits
from pipeline.annotations.reading import FormatSettings
from pipeline.annotations.splits import Split, SplitSettings
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted
from pipeline.schema.records import fingerprint
from pipeline.schema.segment import Segment
from pipeline.schema.settings import File
from pipeline.steps.training.copies import find_copies
from pipeline.store.ids import require_match
from pipeline.store.labels import LabelSet, stream_labels
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store


class LabeledSettings(SplitSettings):
    """Says where the labels are, and which subset of them is trained on."""

    title = "Labeled videos"

    annotations: File
    """A table, a JSON file, a labeling tool's file, or a folder of them."""
    subset: str = "training"
    """The labeled videos. Those of other subsets are never trained on."""
    formats: FormatSettings = FormatSettings()


class OptionalLabels(LabeledSettings):
    """Lets the labels come from the store in place of a file."""

    annotations: File | None = None  # type: ignore[assignment]
    """A table, a JSON file, a labeling tool's file, or a folder of them. Default: those that the
    store was last given. With corrections, or with classes for refresh, none are needed."""
    corrections: bool = True
    """Use what people have corrected with `review`."""


class Labeled(NamedTuple):
    """Holds the labeled videos of one training, and those that must get no pseudo-labels."""

    source: str | None
    """The annotations' file name."""
    subset: str
    base_classes: list[str] | None
    segments: dict[str, np.ndarray]
    """Each video's segments in seconds, by the store's id."""
    actions: dict[str, list[Segment]]
    """The same segments with their labels, as they were annotated."""
    points: dict[str, list[Segment]]
    """The point events of every labeled video, or nothing if no video has any. A video with only
    points is not among the `actions`. The localizer learns points only if there is nothing else."""
    undecided: dict[str, np.ndarray]
    """The stretches that may or may not hold an action, for the videos that have any."""
    annotated: list[str]
    """The labeled videos and those of other subsets, as the annotations spell them."""
    copies: dict[str, str]
    """Maps each copy of a video of another subset to that video."""
    barred: set[str]
    """The store's videos that get no pseudo-labels: the annotated ones, and the copies."""
    notes: list[str]

    @property
    def events(self) -> dict[str, list[Segment]]:
        """Each labeled video's actions and points."""
        videos = sorted(self.actions.keys() | self.points.keys())
        return {video: self.actions.get(video, []) + self.points.get(video, []) for video in videos}


class Pool(NamedTuple):
    """Holds the unlabeled videos that a training takes with their pseudo-labels."""

    label_set: LabelSet
    videos: list[str]
    without_labels: int
    candidates: Sequence[str] = ()
    """These are all the familiar videos, also those without a pseudo-label."""

    def teaches(self, other_streams: Sequence[str]) -> bool:
        """Streams can teach each other even where the localizer is sure of nothing."""
        return bool(self.videos or (other_streams and self.candidates))

    def describe(self) -> str:
        if not self.videos and not self.without_labels:
            return (
                "There are no unlabeled videos for stage 2: videos in the annotations get no "
                "pseudo-labels, nor does footage that is unlike the labeled actions. Scrape others."
            )
        total = counted(len(self.videos) + self.without_labels, "unlabeled video")
        advice = "The rest are left out." if self.videos else "Try a lower --threshold."
        return (
            f"{len(self.videos):,} of {total} have a pseudo-label at threshold "
            f"{self.label_set.threshold:g}. {advice if self.without_labels else ''}"
        ).strip()


def select_labeled(
    store: Store,
    ledger: Ledger,
    spelled: Annotations,
    subset: str,
    split: Split | None,
    where: str = "the store",
) -> Labeled:
    spelled = spelled.spelled_for(ledger.stored)
    name = spelled.title(subset)
    match = require_match(spelled.subset(subset), ledger.stored, name, where)
    annotations = spelled.under_ids(ledger.stored)
    fitting, misfit_notes = leave_out_misfits(match.ids, annotations, ledger, store.space)
    videos = annotations.subset(subset)
    notes = [match.describe(name, where), *misfit_notes]
    unlabeled: set[str] = set()
    labeled = {video for video in fitting if not videos[video].is_uncoded}
    if split:
        split.require_covers(annotations)
        base = split.keys("base")
        with_novel = {video for video in videos if class_keys(videos[video].actions) - base}
        unlabeled = {video for video in with_novel if not class_keys(videos[video].actions) & base}
        notes.append(
            f"With the split, {len(labeled - with_novel):,} are labeled, "
            f"{len(labeled & unlabeled):,} hold only novel classes and count as unlabeled, and "
            f"{len(labeled & with_novel - unlabeled):,} hold both kinds and are not used."
        )
        labeled -= with_novel

    segments, actions, dropped = {}, {}, annotations.empty_segments
    points = {}
    for video in sorted(labeled):
        end = ledger.stored[video].duration_seconds
        wanted = [p for p in videos[video].points if not split or class_key(p.label) in base]
        points[video] = [point for point in wanted if 0 <= point.start <= end]
        dropped += len(wanted) - len(points[video])
        if videos[video].has_only_points or replace(videos[video], points=[]).is_uncoded:
            continue
        actions[video] = [a for a in videos[video].actions if a.end > 0 and a.start < end]
        dropped += len(videos[video].actions) - len(actions[video])
        segments[video] = np.unique(segments_of(actions[video]).clip(0, end), axis=0)
    points = points if any(points.values()) else {}
    if points and not any(map(len, segments.values())):
        segments = {
            video: around_points(own).clip(0, ledger.stored[video].duration_seconds)
            for video, own in points.items()
        }
    if not any(map(len, segments.values())):
        raise ActionmineError(
            f"No video of {name} has a segment to train on. Times must be seconds within the video"
            + (", and the video may hold base classes only." if split else ".")
        )
    if dropped:
        notes.append(f"Left out {counted(dropped, 'segment')}: empty, or past the video's end.")
    annotated = sorted(
        name for name in spelled.videos if match.found.get(name, name) not in unlabeled
    )
    stored = annotations.videos.keys() & ledger.stored.keys()
    copies = find_copies(store, ledger, stored - videos.keys())
    notes += _describe_copies(copies, labeled)
    kept = {
        video: replace(videos[video], actions=[Segment(start, end, "") for start, end in own])
        for video, own in segments.items()
    }
    used = {video: videos[video] for video in points} | kept
    undecided = {video: spans for video, entry in used.items() if len(spans := entry.unseen)}
    partial = sum(entry.reviewed is not None for entry in kept.values())
    if partial:
        partly = counted(partial, "partly reviewed video")
        notes.append(f"Of {partly}, only the reviewed stretches are trained on.")
    return Labeled(
        source=PurePath(spelled.source).name,
        subset=subset,
        base_classes=split.base if split else None,
        segments=segments,
        actions=actions,
        points=points,
        undecided=undecided,
        annotated=annotated,
        copies=copies,
        barred=(stored - unlabeled) | copies.keys(),
        notes=notes,
    )


def around_points(points: list[Segment]) -> np.ndarray:
    """Returns a short segment around each point, since a localizer knows only segments."""
    return np.unique(segments_of(points), axis=0) + np.array([-0.5, 0.5]) * POINT_SECONDS


def select_none(store: Store, ledger: Ledger, spelled: Annotations | None) -> Labeled:
    """Selects no labeled video, for training without labels. Whatever is annotated is held out."""
    held_out: set[str] = set()
    if spelled:
        spelled = spelled.spelled_for(ledger.stored)
        annotations = spelled.under_ids(ledger.stored)
        held_out = annotations.videos.keys() & ledger.stored.keys()
    copies = find_copies(store, ledger, held_out)
    return Labeled(
        source=None,
        subset="",
        base_classes=None,
        segments={},
        actions={},
        points={},
        undecided={},
        annotated=sorted(spelled.videos if spelled else []),
        copies=copies,
        barred=held_out | copies.keys(),
        notes=_describe_copies(copies, set()),
    )


def _describe_copies(copies: dict[str, str], labeled: set[str]) -> list[str]:
    names = {video: f"{video} (of {original})" for video, original in sorted(copies.items())}
    in_pool = [name for video, name in names.items() if video not in labeled]
    with_labels = [name for video, name in names.items() if video in labeled]
    notes = []
    if in_pool:
        notes.append(f"Left out, as copies of videos of other subsets: {some_of(in_pool, 10)}.")
    if with_labels:
        notes.append(
            f"Warning: these labeled videos are copies of videos of other subsets: "
            f"{some_of(with_labels, 10)}. Keep each video in one subset."
        )
    return notes


def read_has_labels(store: Store, ledger: Ledger, label_set: LabelSet) -> dict[str, bool]:
    labels = stream_labels(store, ledger, label_set.folder, label_set.shards, label_set.threshold)
    return {video: len(found) > 0 for video, found in labels}


def select_pool(
    label_set: LabelSet,
    has_labels: Mapping[str, bool],
    barred: set[str],
    wanted: set[str] | None = None,
    size: int | None = None,
) -> Pool:
    """Selects the videos to train on with pseudo-labels."""
    usable = [v for v in has_labels if v not in barred and (wanted is None or v in wanted)]
    sample = fixed_sample(usable, size)
    videos = sorted(video for video in sample if has_labels[video])
    return Pool(label_set, videos, len(sample) - len(videos), sample)


def fixed_sample(videos: list[str], size: int | None) -> list[str]:
    """Returns a sample that is the same in every run, and is part of any larger one."""
    return sorted(videos, key=fingerprint)[:size] if size else videos
