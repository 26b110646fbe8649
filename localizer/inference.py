"""From one video's features to its proposals, or to its named actions."""

import math

import numpy as np
import torch

from localizer.grid import SnippetGrid, resample
from localizer.model import Localizer
from localizer.naming import Classifier
from localizer.nms import MIN_SCORE, soft_nms, vote
from localizer.points import pyramid_points
from localizer.segments import Detections, Proposals

_CANDIDATES_PER_LEVEL = 2000
_MIN_LENGTH_SNIPPETS = 0.05
_CAP_SPAN_SNIPPETS = 2304


def cap_for_length(cap: int, num_snippets: int) -> int:
    """A fixed cap would drop true actions from long videos, so it grows beyond 2304 snippets."""
    return max(cap, math.ceil(cap * num_snippets / _CAP_SPAN_SNIPPETS))


@torch.inference_mode()
def find_candidates(model: Localizer, features: np.ndarray) -> Proposals:
    """The points' segments on the snippet grid, before any suppression. Features are `(T, D)`."""
    device = model.offset_scales.device
    batch = torch.tensor(features, device=device).float()[None]
    predictions = model(batch, torch.ones(batch.shape[:2], dtype=torch.bool, device=device))
    scores = predictions.logits[0].sigmoid().cpu().numpy()
    offsets = predictions.offsets[0].cpu().numpy().astype(np.float64)
    positions, strides = pyramid_points(len(features), model.architecture.levels)
    segments = positions[:, None] + offsets * strides[:, None] * [-1, 1]

    per_level = cap_for_length(_CANDIDATES_PER_LEVEL, len(features))
    best = []
    for stride in np.unique(strides):
        level = np.flatnonzero((strides == stride) & (scores > MIN_SCORE))
        best.append(level[np.argsort(-scores[level], kind="stable")[:per_level]])
    candidates = Proposals(segments, scores)[np.concatenate(best)]
    return candidates[np.diff(candidates.segments)[:, 0] > _MIN_LENGTH_SNIPPETS]


def propose(
    model: Localizer,
    features: np.ndarray,
    grid: SnippetGrid,
    duration_seconds: float,
    limit: int | None = None,
) -> Proposals:
    """Class-agnostic proposals in seconds, best first, after Soft-NMS and voting."""
    settings = model.architecture
    seen, seen_grid = resample(features, grid, settings.resample_to)
    candidates = find_candidates(model, seen)
    limit = limit or cap_for_length(settings.max_proposals, len(seen))
    kept, scores = soft_nms(candidates, limit, sigma=settings.nms_sigma)
    voted = vote(candidates.segments[kept], candidates, settings.voting_tiou)
    return in_seconds(Proposals(voted, scores), seen_grid, duration_seconds)


def in_seconds(found: Proposals, grid: SnippetGrid, duration_seconds: float) -> Proposals:
    """Clipped to the video, and without those that lie outside it."""
    seconds = grid.to_seconds(found.segments).clip(0, duration_seconds)
    return Proposals(seconds, found.scores)[seconds[:, 1] > seconds[:, 0]]


def detect_actions(
    model: Localizer,
    features: np.ndarray,
    grid: SnippetGrid,
    duration_seconds: float,
    classifier: Classifier,
    limit: int | None = None,
) -> Detections:
    """Named actions in seconds, best first, after Soft-NMS within each class."""
    settings = model.architecture
    seen, seen_grid = resample(features, grid, settings.resample_to)
    candidates = find_candidates(model, seen)
    candidates = Proposals(seen_grid.to_seconds(candidates.segments), candidates.scores)
    named, classes = classifier.name(candidates, features, grid)
    limit = limit or cap_for_length(settings.max_proposals, len(seen))
    kept, scores = soft_nms(named, limit, classes, settings.nms_sigma)
    seconds = named.segments[kept].clip(0, duration_seconds)
    inside = seconds[:, 1] > seconds[:, 0]
    return Detections(Proposals(seconds, scores)[inside], classes[kept][inside])
