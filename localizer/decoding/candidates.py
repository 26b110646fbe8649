"""From videos' features to their candidates: the points' segments, before any suppression."""

from collections.abc import Sequence

import numpy as np
import torch

from localizer.decoding.nms import MIN_SCORE, cap_for_length
from localizer.decoding.suppressing import with_repetition
from localizer.grid import SnippetGrid, resample
from localizer.model.localizer import Localizer
from localizer.model.points import pyramid_points
from localizer.model.shapes import inference_batches
from localizer.segments import Proposals

_CANDIDATES_PER_LEVEL = 2000
_MIN_LENGTH_SNIPPETS = 0.05


@torch.inference_mode()
def find_candidates(
    model: Localizer, videos: Sequence[np.ndarray], min_score: float = MIN_SCORE
) -> list[Proposals]:
    """For each `(T, D)` video, the points' segments on its snippet grid, before any suppression."""
    device, shape = model.offset_scales.device, model.architecture
    found = {}
    for batch in inference_batches([len(video) for video in videos], shape.width, device.type):
        features = np.zeros((batch.rows, batch.length, videos[0].shape[1]), np.float32)
        valid = torch.zeros(batch.rows, batch.length, dtype=torch.bool)
        for row, index in enumerate(batch.videos):
            features[row, : len(videos[index])] = videos[index]
            valid[row, : len(videos[index])] = True
        outputs = model(torch.from_numpy(features).to(device), valid.to(device), None, min_score)
        logits, offsets, real = (tensor.cpu() for tensor in outputs)
        for row, index in enumerate(batch.videos):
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


def in_seconds(found: Proposals, grid: SnippetGrid, duration_seconds: float) -> Proposals:
    """Clipped to the video, and without those that lie outside it."""
    seconds = grid.to_seconds(found.segments).clip(0, duration_seconds)
    return Proposals(seconds, found.scores)[seconds[:, 1] > seconds[:, 0]]


def candidates_in_seconds(
    model: Localizer, features: np.ndarray, grid: SnippetGrid, repetition_weight: float = 0
) -> Proposals:
    """Before any suppression, and not clipped to the video."""
    seen, seen_grid = resample(features, grid, model.architecture.resample_to)
    (candidates,) = with_repetition(
        model, find_candidates(model, [seen]), [seen], repetition_weight
    )
    return Proposals(seen_grid.to_seconds(candidates.segments), candidates.scores)
