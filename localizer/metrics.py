"""Average precision and recall of temporal detections, as ActivityNet defines them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from localizer.segments import Proposals, tiou

_DUPLICATE_SECONDS = 1e-3


class ClassScore(NamedTuple):
    """Fractions, one per tIoU threshold."""

    average_precision: np.ndarray
    recall: np.ndarray


def distinct_segments(segments: np.ndarray) -> np.ndarray:
    """True segments without the empty ones and the repeats, which nothing could ever match."""
    segments = segments[np.lexsort(segments.T[::-1])]
    segments = segments[segments[:, 1] - segments[:, 0] >= _DUPLICATE_SECONDS]
    same = (np.abs(segments[:, None] - segments) <= _DUPLICATE_SECONDS).all(axis=2)
    return segments[~np.tril(same, k=-1).any(axis=1)]


def match(ranked: np.ndarray, truth: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """Which of one video's `(N, 2)` detections, best first, are hits: `(thresholds, N)`."""
    hits = np.zeros((len(thresholds), len(ranked)), bool)
    overlaps = tiou(ranked[:, None], truth)
    # NumPy's default sort, reversed, on purpose: ActivityNet's evaluator lets it choose between
    # true segments that fit equally well, and a stable sort moves a real mAP by up to 0.05.
    preference = overlaps.argsort(axis=1)[:, ::-1]
    overlaps = np.take_along_axis(overlaps, preference, axis=1)
    rows, ranks = np.nonzero(overlaps >= min(thresholds))
    columns, values = preference[rows, ranks], overlaps[rows, ranks]
    pairs = list(zip(rows.tolist(), columns.tolist(), values.tolist(), strict=True))
    for hit, threshold in zip(hits, thresholds, strict=True):
        taken, matched = set(), -1
        for detection, segment, overlap in pairs:
            if overlap >= threshold and detection != matched and segment not in taken:
                taken.add(segment)
                matched = detection
                hit[detection] = True
    return hits


def score_class(
    detections: Mapping[str, Proposals],
    truth: Mapping[str, np.ndarray],
    thresholds: Sequence[float],
    ambiguous: Mapping[str, np.ndarray] | None = None,
) -> ClassScore:
    """Score one class over videos. Ties in score go by video id, then by start and end.

    A miss that overlaps an ambiguous segment of its video counts neither way.
    """
    truth = {video: distinct_segments(segments) for video, segments in truth.items()}
    num_true = max(1, sum(map(len, truth.values())))
    nothing = np.zeros((0, 2))
    all_hits, all_scores = [np.zeros((len(thresholds), 0), bool)], [np.zeros(0)]
    all_excused: list[np.ndarray] = [np.zeros(0, bool)]
    for video in sorted(detections):
        found = detections[video]
        found = found[np.lexsort((*found.segments.T[::-1], -found.scores))]
        all_scores.append(found.scores)
        all_hits.append(match(found.segments, truth.get(video, nothing), thresholds))
        unclear = (ambiguous or {}).get(video, nothing)
        all_excused.append(tiou(found.segments[:, None], unclear).sum(axis=1) > 0)
    order = np.argsort(-np.concatenate(all_scores), kind="stable")
    hits = np.concatenate(all_hits, axis=1)[:, order]
    counted = hits | ~np.concatenate(all_excused)[order]
    precision = hits.cumsum(axis=1) / counted.cumsum(axis=1).clip(1)
    interpolated = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return ClassScore((interpolated * hits).sum(axis=1) / num_true, hits.sum(axis=1) / num_true)
