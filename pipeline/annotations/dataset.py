"""Annotated videos in memory, whatever file they came from."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from pipeline.annotations.classes import class_key
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.store.ids import match_ids

AGNOSTIC_LABEL = "action"
"""The label of a segment that has no class."""


class Action(NamedTuple):
    start: float
    end: float
    label: str


@dataclass
class AnnotatedVideo:
    subset: str | None
    actions: list[Action] = field(default_factory=list)
    ambiguous: list[Action] = field(default_factory=list)
    """THUMOS14's segments that are neither an action nor background."""
    rejected: list[tuple[float, float]] | None = None
    """For a partly reviewed video, the only stretches that are known to hold no action."""

    @property
    def marked(self) -> list[Action]:
        return sorted(self.actions + self.ambiguous)


@dataclass
class Annotations:
    source: str
    videos: dict[str, AnnotatedVideo] = field(default_factory=dict)
    empty_segments: int = 0
    """How many were left out because they do not end after their start."""
    durations: dict[str, float] = field(default_factory=dict)
    """In seconds, of the videos for which the file states one."""

    def add_video(self, video: str, subset: str | None) -> AnnotatedVideo:
        entry = self.videos.setdefault(video, AnnotatedVideo(subset))
        if _subset_key(entry.subset) != _subset_key(subset):
            raise ActionmineError(
                f"{self.source} puts {video!r} in two subsets: {entry.subset!r} and {subset!r}."
            )
        return entry

    def add_action(self, video: AnnotatedVideo, action: Action) -> None:
        if action.end <= action.start:
            self.empty_segments += 1
        elif class_key(action.label) == "ambiguous":
            video.ambiguous.append(action)
        else:
            video.actions.append(action)

    def under_ids(self, available: Iterable[str]) -> "Annotations":
        """With each video under the id that it has among these, and its spellings merged."""
        ids = match_ids(self.videos, available).found
        durations = {ids.get(name, name): seconds for name, seconds in self.durations.items()}
        renamed = Annotations(self.source, {}, self.empty_segments, durations)
        for name, entry in self.videos.items():
            merged = renamed.add_video(ids.get(name, name), entry.subset)
            merged.actions += entry.actions
            merged.ambiguous += entry.ambiguous
            merged.rejected = entry.rejected
        return renamed

    @property
    def subset_names(self) -> list[str]:
        names = {_subset_key(video.subset): video.subset for video in self.videos.values()}
        return sorted(filter(None, names.values()))

    @property
    def classes(self) -> list[str]:
        labels = sorted({a.label for video in self.videos.values() for a in video.actions})
        return list({class_key(label): label for label in labels}.values())

    def title(self, subset: str | None) -> str:
        return f"{subset!r} in {self.source}" if subset else self.source

    def has_subset(self, name: str) -> bool:
        return _subset_key(name) in map(_subset_key, self.subset_names)

    def subset(self, name: str | None, flag: str = "--subset") -> dict[str, AnnotatedVideo]:
        """A subset's videos. A file that names no subsets is one, under any name."""
        names = self.subset_names
        if not names or (name is None and len(names) == 1):
            return self.videos
        if name is None or not self.has_subset(name):
            problem = "" if name is None else f" {name!r} is not among them."
            raise ActionmineError(
                f"{self.source} has the subsets {some_of(names, 10)}.{problem} "
                f"Choose one with {flag}."
            )
        return {
            video: entry for video, entry in self.videos.items() if same_subset(entry.subset, name)
        }


def same_subset(first: str | None, second: str | None) -> bool:
    return _subset_key(first) == _subset_key(second)


def _subset_key(name: str | None) -> str:
    return normalize("NFKC", name or "").strip().casefold()


def segments_of(actions: Iterable[Action]) -> np.ndarray:
    return np.array([(action.start, action.end) for action in actions]).reshape(-1, 2)


def class_keys(actions: Collection[Action]) -> set[str]:
    return {class_key(action.label) for action in actions}
