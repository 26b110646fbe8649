"""From videos' features to their candidates and proposals."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from localizer.grid import SnippetGrid, resample
from localizer.grouping import group_by_length
from localizer.model import Localizer
from localizer.nms import MIN_SCORE, cap_for_length, soft_nms, vote
from localizer.points import pyramid_points
from localizer.segments import Proposals

_CANDIDATES_PER_LEVEL = 2000
_MIN_LENGTH_SNIPPETS = 0.05
# A larger batch would save little more, and take more memory.
_PASSES_A_BATCH = 8


@torch.inference_mode()
def find_candidates(
    model: Localizer, videos: Sequence[np.ndarray], min_score: float = MIN_SCORE
) -> list[Proposals]:
    """For each `(T, D)` video, the points' segments on its snippet grid, before any suppression."""
    device, shape = model.offset_scales.device, model.architecture
    found = {}
    for group in group_by_length(list(map(len, videos)), shape.width, device.type, _PASSES_A_BATCH):
        batch = pad_sequence([torch.tensor(videos[index]) for index in group], batch_first=True)
        valid = torch.arange(batch.shape[1]) < torch.tensor([[len(videos[i])] for i in group])
        outputs = model(batch.to(device).float(), valid.to(device), min_score=min_score)
        logits, offsets, real = (tensor.cpu() for tensor in outputs)
        for row, index in enumerate(group):
            scores = logits[row, real[row]].sigmoid().numpy()
            own = offsets[row, real[row]].double().numpy()
            found[index] = _decode(scores, own, len(videos[index]), shape.levels, min_score)
    return [found[index] for index in range(len(videos))]


def _decode(
    scores: np.ndarray, offsets: np.ndarray, num_snippets: int, levels: int, min_score: float
) -> Proposals:
    positions, strides = pyramid_points(num_snippets, levels)
    segments = positions[:, None] + offsets * strides[:, None] * [-1, 1]
    per_level = cap_for_length(_CANDIDATES_PER_LEVEL, num_snippets)
    best = []
    for stride in np.unique(strides):
        level = np.flatnonzero((strides == stride) & (scores > min_score))
        best.append(level[np.argsort(-scores[level], kind="stable")[:per_level]])
    candidates = Proposals(segments, scores)[np.concatenate(best)]
    return candidates[np.diff(candidates.segments)[:, 0] > _MIN_LENGTH_SNIPPETS]


def propose(
    model: Localizer,
    videos: Sequence[np.ndarray],
    grid: SnippetGrid,
    durations_seconds: Sequence[float],
    limit: int | None = None,
) -> list[Proposals]:
    """Each video's class-agnostic proposals in seconds, best first, after Soft-NMS and voting."""
    settings, proposals = model.architecture, []
    views = [resample(features, grid, settings.resample_to) for features in videos]
    found = find_candidates(model, [seen for seen, _ in views])
    for (seen, seen_grid), candidates, seconds in zip(views, found, durations_seconds, strict=True):
        cap = limit or cap_for_length(settings.max_proposals, len(seen))
        kept, scores = soft_nms(candidates, cap, sigma=settings.nms_sigma)
        voted = vote(candidates.segments[kept], candidates, settings.voting_tiou)
        proposals.append(in_seconds(Proposals(voted, scores), seen_grid, seconds))
    return proposals


def in_seconds(found: Proposals, grid: SnippetGrid, duration_seconds: float) -> Proposals:
    """Clipped to the video, and without those that lie outside it."""
    seconds = grid.to_seconds(found.segments).clip(0, duration_seconds)
    return Proposals(seconds, found.scores)[seconds[:, 1] > seconds[:, 0]]


def candidates_in_seconds(model: Localizer, features: np.ndarray, grid: SnippetGrid) -> Proposals:
    """Before any suppression, and not clipped to the video."""
    seen, seen_grid = resample(features, grid, model.architecture.resample_to)
    (candidates,) = find_candidates(model, [seen])
    return Proposals(seen_grid.to_seconds(candidates.segments), candidates.scores)
