"""From one video's features to its class-agnostic proposals."""

import math

import numpy as np
import torch

from localizer.grid import SnippetGrid
from localizer.model import Localizer
from localizer.nms import MIN_SCORE, soft_nms, vote
from localizer.points import pyramid_points
from localizer.segments import Proposals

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
    model: Localizer, features: np.ndarray, grid: SnippetGrid, duration_seconds: float
) -> Proposals:
    """Proposals in seconds, best first, after Soft-NMS and voting."""
    candidates = find_candidates(model, features)
    limit = cap_for_length(model.architecture.max_proposals, len(features))
    kept, scores = soft_nms(candidates, limit)
    seconds = grid.to_seconds(vote(candidates.segments[kept], candidates)).clip(0, duration_seconds)
    return Proposals(seconds, scores)[seconds[:, 1] > seconds[:, 0]]
