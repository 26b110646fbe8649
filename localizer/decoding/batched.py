"""Soft-NMS, voting and support for many videos at once on a device, where a loop would wait.

Each gives what its namesake for one video does. The cost is quadratic in a video's candidates.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from localizer.decoding.nms import MIN_SCORE
from localizer.segments import Proposals

MOST_CANDIDATES = 16_000
_PAIRS_AT_ONCE = 2**24


def suppress(
    videos: Sequence[Proposals],
    limits: Sequence[int],
    sigma: float,
    voting_tiou: float,
    device: torch.device,
) -> list[Proposals]:
    segments, scores = _padded(videos, device)
    rows, remaining = torch.arange(len(videos), device=device), scores.clone()
    rounds = max(1, min(max(limits), max(map(len, videos))))
    kept, kept_scores = [], []
    for _ in range(rounds):
        score, best = remaining.max(dim=1)
        kept.append(segments[rows, best])
        kept_scores.append(score)
        remaining *= torch.exp(-(_tiou(kept[-1][:, None], segments)[:, 0] ** 2) / sigma)
        remaining.scatter_(1, best[:, None], 0)

    voted = []
    for overlap in _overlaps(torch.stack(kept, dim=1), segments):
        weights = (overlap >= voting_tiou) * overlap * scores[:, None]
        voted.append(weights @ segments / weights.sum(dim=2, keepdim=True))
    found = zip(
        torch.cat(voted, dim=1).cpu().numpy(),
        torch.stack(kept_scores, dim=1).cpu().numpy(),
        limits,
        strict=True,
    )
    return [
        Proposals(own[:limit], own_scores[:limit])[own_scores[:limit] >= MIN_SCORE]
        for own, own_scores, limit in found
    ]


def support(
    candidates: Sequence[Proposals], views: Sequence[Proposals], device: torch.device
) -> list[np.ndarray]:
    (segments, _), (seen, scores) = _padded(candidates, device), _padded(views, device)
    parts = [(overlap**2 * scores[:, None]).amax(dim=2) for overlap in _overlaps(segments, seen)]
    supported = torch.cat(parts, dim=1).cpu().numpy()
    return [row[: len(own)] for row, own in zip(supported, candidates, strict=True)]


def _padded(videos: Sequence[Proposals], device: torch.device) -> tuple[Tensor, Tensor]:
    """`(B, N, 2)` segments and `(B, N)` scores. The padding scores 0."""
    length = max(1, *map(len, videos))
    segments, scores = (
        np.tile([0.0, 1.0], (len(videos), length, 1)),
        np.zeros((len(videos), length)),
    )
    for row, video in enumerate(videos):
        segments[row, : len(video)], scores[row, : len(video)] = video.segments, video.scores
    return torch.from_numpy(segments).to(device), torch.from_numpy(scores).to(device)


def _overlaps(first: Tensor, second: Tensor) -> Iterator[Tensor]:
    size = max(1, _PAIRS_AT_ONCE // second[..., 0].numel())
    return (_tiou(part, second) for part in first.split(size, dim=1))


def _tiou(first: Tensor, second: Tensor) -> Tensor:
    """From `(B, K, 2)` and `(B, N, 2)` to `(B, K, N)`."""
    (starts, ends), (others, other_ends) = first[:, :, None].unbind(3), second[:, None].unbind(3)
    shared = (torch.minimum(ends, other_ends) - torch.maximum(starts, others)).clamp_(min=0)
    return shared / (ends - starts + other_ends - others - shared)
