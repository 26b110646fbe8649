"""Which of the store's videos a model may train on, with labels or with pseudo-labels."""

from typing import NamedTuple

import numpy as np

from pipeline.annotations.dataset import Action, Annotations, class_keys, segments_of
from pipeline.annotations.matching import IdIndex, require_match
from pipeline.annotations.splits import Split, SplitSettings
from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted
from pipeline.schema.records import fingerprint
from pipeline.schema.settings import File
from pipeline.store.labels import LabelSet, stream_labels
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store


class LabeledSettings(SplitSettings):
    title = "Labeled videos"

    annotations: File
    """A JSON or CSV file, or THUMOS14's folder."""
    subset: str = "training"
    """The labeled videos. Those of other subsets are never trained on."""


class Labeled(NamedTuple):
    subset: str
    base_classes: list[str] | None
    segments: dict[str, np.ndarray]
    """By the store's ids, in seconds."""
    actions: dict[str, list[Action]]
    """The same with their labels, as they were annotated."""
    labels_per_second: float
    barred: IdIndex
    """Videos that get no pseudo-labels: the labeled ones and those of other subsets."""
    notes: list[str]


class Pool(NamedTuple):
    label_set: LabelSet
    videos: list[str]
    without_labels: int

    def describe(self) -> str:
        if not self.videos and not self.without_labels:
            return (
                "There are no unlabeled videos for stage 2: videos in the annotations get no "
                "pseudo-labels. Scrape others."
            )
        total = counted(len(self.videos) + self.without_labels, "unlabeled video")
        advice = "The rest are left out." if self.videos else "Try a lower --threshold."
        return (
            f"{len(self.videos):,} of {total} have a pseudo-label at threshold "
            f"{self.label_set.threshold:g}. {advice if self.without_labels else ''}"
        ).strip()


def select_labeled(
    ledger: Ledger,
    annotations: Annotations,
    subset: str,
    split: Split | None,
    where: str = "the store",
) -> Labeled:
    videos = annotations.subset(subset)
    name = annotations.title(subset)
    match = require_match(videos, ledger.stored, name, where)
    notes = [match.describe(name, where)]
    unlabeled: set[str] = set()
    labeled = set(match.found)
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
    for video in sorted(labeled):
        stored = match.found[video]
        end = ledger.stored[stored].duration_seconds
        actions[stored] = [a for a in videos[video].actions if a.end > 0 and a.start < end]
        dropped += len(videos[video].actions) - len(actions[stored])
        segments[stored] = np.unique(segments_of(actions[stored]).clip(0, end), axis=0)
    if not any(map(len, segments.values())):
        raise ActionmineError(
            f"No video of {name} has a segment to train on. Times must be seconds within the video"
            + (", and the video may hold base classes only." if split else ".")
        )
    if dropped:
        notes.append(f"Left out {counted(dropped, 'segment')}: empty, or past the video's end.")
    barred = IdIndex(annotations.videos.keys() - unlabeled)
    seconds = sum(ledger.stored[video].duration_seconds for video in segments)
    density = sum(map(len, segments.values())) / seconds
    return Labeled(subset, split.base if split else None, segments, actions, density, barred, notes)


def select_pool(
    store: Store,
    ledger: Ledger,
    label_set: LabelSet,
    barred: IdIndex,
    wanted: IdIndex | None = None,
    size: int | None = None,
) -> Pool:
    """The videos to train on with pseudo-labels."""
    labels = stream_labels(store, ledger, label_set.folder, label_set.shards, label_set.threshold)
    counts = {
        video: len(found)
        for video, found in labels
        if video not in barred and (wanted is None or video in wanted)
    }
    sample = fixed_sample(list(counts), size)
    videos = sorted(video for video in sample if counts[video])
    return Pool(label_set, videos, len(sample) - len(videos))


def fixed_sample(videos: list[str], size: int | None) -> list[str]:
    """A smaller sample is part of a larger one."""
    return sorted(videos, key=fingerprint)[:size] if size else videos
