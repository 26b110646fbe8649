"""From labeled videos to a training batch: random crops, padding and targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from localizer.model.points import assign_targets, pyramid_points

_SHORTEST_CROP = 0.9
_CROP_TRIALS = 200


class Example(NamedTuple):
    features: np.ndarray  # (T, D)
    segments: np.ndarray  # (N, 2) on the snippet grid
    weight: float = 1.0
    """Multiplies its loss."""


class Batch(NamedTuple):
    features: Tensor  # (B, T, D)
    valid: Tensor  # (B, T)
    positive: Tensor  # (B, P)
    offsets: Tensor  # (B, P, 2)
    weights: Tensor  # (B,)

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))

    def part(self, videos: list[int], levels: int, length: int) -> "Batch":
        """These videos, with their padding cut or extended to this length."""
        old_length = self.valid.shape[1]
        shared = min(length, old_length)
        old_points = torch.from_numpy(pyramid_points(old_length, levels).positions < shared)
        new_points = torch.from_numpy(pyramid_points(length, levels).positions < shared)
        positive = self.positive.new_zeros(len(videos), len(new_points))
        positive[:, new_points] = self.positive[videos][:, old_points]
        offsets = self.offsets.new_zeros(len(videos), len(new_points), 2)
        offsets[:, new_points] = self.offsets[videos][:, old_points]
        features = F.pad(self.features[videos, :shared], (0, 0, 0, length - shared))
        valid = F.pad(self.valid[videos, :shared], (0, length - shared))
        return Batch(features, valid, positive, offsets, self.weights[videos])


def random_crop(example: Example, max_snippets: int, rng: np.random.Generator) -> Example:
    window, segments = random_window(len(example.features), example.segments, max_snippets, rng)
    return Example(example.features[window], segments, example.weight)


def random_window(
    num_snippets: int, segments: np.ndarray, max_snippets: int, rng: np.random.Generator
) -> tuple[slice, np.ndarray]:
    """A window that holds a segment if one can be found, and the segments half or more inside."""
    length = max_snippets
    if num_snippets <= max_snippets:
        length = int(rng.integers(round(_SHORTEST_CROP * num_snippets), num_snippets + 1))
    starts = rng.integers(0, num_snippets - length + 1, size=_CROP_TRIALS)
    clipped = (segments - starts[:, None, None]).clip(0, length)  # (trials, N, 2)
    inside = np.diff(clipped)[..., 0]
    stays = (inside > 0) & (inside >= np.diff(segments)[:, 0] / 2)
    trial = stays.any(axis=1).argmax()
    return slice(starts[trial], starts[trial] + length), clipped[trial, stays[trial]]


def collate(examples: Sequence[Example], levels: int) -> Batch:
    """Pad to the longest example and assign the targets."""
    lengths = np.array([len(example.features) for example in examples])
    longest = int(lengths.max())
    features = np.zeros((len(examples), longest, examples[0].features.shape[1]), np.float32)
    for row, example in zip(features, examples, strict=True):
        row[: len(example.features)] = example.features
    points = pyramid_points(longest, levels)
    targets = [assign_targets(points, example.segments) for example in examples]
    positive = np.stack([target.positive for target in targets])
    return Batch(
        features=torch.from_numpy(features),
        valid=torch.from_numpy(np.arange(longest) < lengths[:, None]),
        positive=torch.from_numpy(positive & (points.positions < lengths[:, None])),
        offsets=torch.from_numpy(np.stack([target.offsets for target in targets])),
        weights=torch.tensor([example.weight for example in examples]),
    )
