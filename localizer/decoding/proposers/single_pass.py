"""The paper's proposals: one pass of the model, Soft-NMS, and voting."""

from collections.abc import Sequence

import numpy as np

from localizer.decoding.candidates import find_candidates, in_seconds
from localizer.decoding.nms import MIN_SCORE, Suppression, cap_for_length
from localizer.decoding.suppressing import suppress, with_repetition
from localizer.grid import SnippetGrid, resample
from localizer.model.localizer import Localizer
from localizer.segments import Proposals


def propose(
    model: Localizer,
    videos: Sequence[np.ndarray],
    grid: SnippetGrid,
    durations_seconds: Sequence[float],
    settings: Suppression,
    limit: int | None = None,
    least_score: float = MIN_SCORE,
) -> list[Proposals]:
    """Each video's class-agnostic proposals in seconds, best first."""
    views = [resample(features, grid, model.architecture.resample_to) for features in videos]
    inputs = [seen for seen, _ in views]
    found = find_candidates(model, inputs, least_score)
    found = with_repetition(model, found, inputs, settings.repetition_weight)
    limits = [limit or cap_for_length(settings.max_proposals, len(seen)) for seen in inputs]
    kept = suppress(model, found, limits, settings.nms_sigma, settings.voting_tiou)
    return [
        in_seconds(proposals, seen_grid, seconds)
        for proposals, (_, seen_grid), seconds in zip(kept, views, durations_seconds, strict=True)
    ]
