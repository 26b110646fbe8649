"""Tells the footage that a model has learned from apart from footage that is unlike all of it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from localizer.classes.naming import SegmentPooling, unit_length
from localizer.grid import SnippetGrid
from localizer.metrics.spans import intersection
from localizer.segments import merged_spans

UNFAMILIAR_FACTOR = 0.1
"""A detection in unfamiliar footage keeps this share of its score."""
_PREFIX = "footage."
_MOST_EXAMPLES, _MOST_ACTIONS_A_VIDEO = 512, 16
# A close window is at most this many times as far from the examples as a labeled video, of the
# more unusual quarter, is from the others. The distance is one minus the cosine.
_UNUSUAL_SHARE, _CLOSE_FACTOR = 0.25, 1.25
# Labels from one camera are all alike, and say nothing of how far another camera would be.
_ALWAYS_CLOSE = 0.2
# Within this time of a close window, footage may be this many times as far.
_REACH_SECONDS, _NEARBY_FACTOR = 120.0, 1.5
_LEAST_WINDOW_SECONDS = 1.0
_LEAST_STILL_SECONDS, _MOST_STILL_CHANGE = 3.0, 2e-3


class KnownFootage(NamedTuple):
    """Holds what the labeled actions look like, and how like them other footage must be."""

    examples: np.ndarray  # (K, D) mean features of unit length
    close_distance: float
    window_seconds: float

    @classmethod
    def of(
        cls,
        videos: Iterable[tuple[np.ndarray, np.ndarray]],
        grid: SnippetGrid,
        usual_seconds: float,
    ) -> "KnownFootage | None":
        """Learns from each video's features and segments in seconds, if there is any segment."""
        window, pooled = max(usual_seconds, _LEAST_WINDOW_SECONDS), []
        for features, segments in videos:
            segments = segments[:: 1 + len(segments) // _MOST_ACTIONS_A_VIDEO]
            # A brief action is taken with its surroundings, as a window will see it.
            widened = segments + np.array([-0.5, 0.5]) * (window - np.diff(segments)).clip(0)
            if len(segments):
                pooled.append(unit_length(SegmentPooling(features, grid)(widened)))
        if not pooled:
            return None
        actions = np.concatenate(pooled)
        if len(pooled) == 1:
            # The actions of a single video stand in for videos.
            pooled = list(actions[:, None])
        owners = np.repeat(np.arange(len(pooled)), list(map(len, pooled)))
        kept = _spread_out(actions)
        # Each video is compared with the others, as new footage will be.
        cosines = np.where(owners[:, None] == owners[kept], -1, actions @ actions[kept].T)
        nearest = [1 - cosines[owners == own].max() for own in range(len(pooled))]
        usual = float(np.quantile(nearest, 1 - _UNUSUAL_SHARE)) if len(pooled) > 1 else 0
        return cls(actions[kept], max(_CLOSE_FACTOR * usual, _ALWAYS_CLOSE), window)

    @classmethod
    def among(cls, weights: Mapping[str, np.ndarray]) -> "KnownFootage | None":
        """Reads what `arrays` has added to a model's weights."""
        if f"{_PREFIX}examples" not in weights:
            return None
        examples, distance, window_seconds = (weights[_PREFIX + name] for name in cls._fields)
        return cls(examples.astype(np.float32), distance.item(), window_seconds.item())

    def arrays(self) -> dict[str, np.ndarray]:
        values = self.examples.astype(np.float16), [self.close_distance], [self.window_seconds]
        return {_PREFIX + name: np.asarray(x) for name, x in zip(self._fields, values, strict=True)}

    def familiar_spans(self, features: np.ndarray, grid: SnippetGrid) -> np.ndarray:
        """Returns the `(M, 2)` seconds that resemble a labeled action, in the order of time."""
        if _is_still(features, grid):
            return np.zeros((0, 2))
        # The windows begin half a window apart.
        half = max(1, round(self.window_seconds / 2 * grid.fps / grid.stride))
        firsts = np.arange(0, len(features), half)
        halves = np.add.reduceat(features, firsts, dtype=np.float32)
        windows = halves[:-1] + halves[1:] if len(halves) > 1 else halves
        distances = 1 - (unit_length(windows) @ self.examples.T).max(axis=1)
        spans = grid.to_seconds(firsts[: len(windows), None] + np.array([0, 2 * half]) - 0.5)
        spans[0, 0], spans[-1, 1] = 0, grid.duration_seconds(len(features) + 1)
        reach = np.array([-_REACH_SECONDS, _REACH_SECONDS])
        near_close = merged_spans(spans[distances <= self.close_distance] + reach)
        return intersection(near_close, spans[distances <= _NEARBY_FACTOR * self.close_distance])


def without_footage(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array for name, array in weights.items() if not name.startswith(_PREFIX)}


def _is_still(features: np.ndarray, grid: SnippetGrid) -> bool:
    """Says whether the picture never changes, in a video that is long enough to tell."""
    if len(features) < 2 or grid.duration_seconds(len(features)) < _LEAST_STILL_SECONDS:
        return False
    first = features[0].astype(np.float32)
    limit = _MOST_STILL_CHANGE * np.linalg.norm(first)
    # The last snippet alone settles it for nearly every video.
    parts = features[-1:], features
    return all(np.linalg.norm(part - first, axis=1).max() <= limit for part in parts)


def _spread_out(vectors: np.ndarray) -> np.ndarray:
    """Chooses examples one by one, each time the one that is least like those before."""
    if len(vectors) <= _MOST_EXAMPLES:
        return np.arange(len(vectors))
    kept, nearest = [0], vectors @ vectors[0]
    while len(kept) < _MOST_EXAMPLES:
        kept.append(int(nearest.argmin()))
        nearest = np.maximum(nearest, vectors @ vectors[kept[-1]])
    return np.array(kept)
