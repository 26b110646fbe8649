"""The paper's proposals: one pass of the model, Soft-NMS, and voting."""

from collections.abc import Sequence

import numpy as np

from localizer.decoding.candidates import find_candidates, in_seconds
from localizer.decoding.nms import Suppression, cap_for_length, soft_nms, vote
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
) -> list[Proposals]:
    """Each video's class-agnostic proposals in seconds, best first."""
    views = [resample(features, grid, model.architecture.resample_to) for features in videos]
    found = find_candidates(model, [seen for seen, _ in views])
    proposals = []
    for (seen, seen_grid), candidates, seconds in zip(views, found, durations_seconds, strict=True):
        cap = limit or cap_for_length(settings.max_proposals, len(seen))
        kept, scores = soft_nms(candidates, cap, sigma=settings.nms_sigma)
        voted = vote(candidates.segments[kept], candidates, settings.voting_tiou)
        proposals.append(in_seconds(Proposals(voted, scores), seen_grid, seconds))
    return proposals
