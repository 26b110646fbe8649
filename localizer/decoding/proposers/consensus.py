"""Pseudo-labels on which the teacher agrees with itself at several speeds."""

from collections.abc import Sequence

import numpy as np

from localizer.decoding.candidates import find_candidates, in_seconds
from localizer.decoding.nms import Suppression, Timeline, cap_for_length, soft_nms, vote
from localizer.grid import SnippetGrid, interpolate, stretched_positions
from localizer.model.localizer import Localizer
from localizer.segments import Proposals, tiou

_STRETCHES = np.exp([0, -0.35, 0.35])
_LEAST_SCORE = 0.02
# Harsher than in detection: a second guess at one action helps AP, but would be a false label.
_NMS_SIGMA = 0.15
_VOTING_TIOU = 0.5
_SEGMENTS_AT_ONCE = 128


def propose(
    model: Localizer,
    videos: Sequence[np.ndarray],
    grid: SnippetGrid,
    durations_seconds: Sequence[float],
    settings: Suppression,
    stretches: np.ndarray = _STRETCHES,
) -> list[Proposals]:
    """Each video's class-agnostic proposals in seconds, best first."""
    speeds = [_candidates_at(model, videos, stretch) for stretch in stretches]
    proposals = []
    for features, seconds, *views in zip(videos, durations_seconds, *speeds, strict=True):
        segments = np.concatenate([view.segments for view in views])
        scores = np.mean([support(segments, view) for view in views], axis=0)
        candidates = Proposals(segments, scores)
        limit = cap_for_length(settings.max_proposals, len(features))
        kept, scores = soft_nms(candidates, limit, sigma=_NMS_SIGMA)
        voted = vote(segments[kept], candidates, _VOTING_TIOU)
        proposals.append(in_seconds(Proposals(voted, scores), grid, seconds))
    return proposals


def support(segments: np.ndarray, view: Proposals) -> np.ndarray:
    """For each segment, the highest score in the view, discounted by the squared tIoU."""
    timeline = Timeline(view)
    order = np.argsort(segments[:, 0])
    supported = np.zeros(len(segments))
    for first in range(0, len(order), _SEGMENTS_AT_ONCE):
        part = order[first : first + _SEGMENTS_AT_ONCE]
        near = timeline.near(segments[part].min(), segments[part].max())
        overlap = tiou(segments[part, None], timeline.segments[near])
        supported[part] = (overlap**2 * timeline.scores[near]).max(axis=1, initial=0)
    return supported


def _candidates_at(
    model: Localizer, videos: Sequence[np.ndarray], stretch: float
) -> list[Proposals]:
    """Found in the stretched videos, and placed on the originals' grids."""
    views = [
        interpolate(video, stretched_positions(len(video), max(1, round(stretch * len(video)))))
        for video in videos
    ]
    candidates = find_candidates(model, views, _LEAST_SCORE)
    return [
        Proposals((found.segments + 0.5) * len(video) / len(view) - 0.5, found.scores)
        for video, view, found in zip(videos, views, candidates, strict=True)
    ]
