"""Draws augmented crops of the videos, with their targets, for each member of a network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from localizer.timeline.inputs import Source
from localizer.timeline.network import mirror
from localizer.timeline.schedule import STEPS_IN_A_BATCH
from localizer.timeline.scheme import Scheme
from localizer.timeline.targets import Targets

GUESSED = -1
"""This is the fold of a step whose targets are a teacher's. No member leaves it out."""
_GUESSED_SHARE = 0.6
_MOST_LOG_SPEED = 0.35
_DROPPED_CHANNELS, _NOISE = 0.3, 0.3
# The picture moves by up to this share of its size, and zooms and speeds up by these logs.
_MOST_SHIFT, _MOST_LOG_ZOOM, _MOST_LOG_GAIN = 0.1, 0.1, 0.3


class Lesson(NamedTuple):
    """Holds what one video teaches."""

    targets: Sequence[Targets]
    """Each member has its own."""
    folds: np.ndarray  # (T,) the member that must not learn each step


class Crops(NamedTuple):
    """Holds `B` crops of `L` steps for each of `M` members."""

    features: Tensor  # (M, B, L, D)
    valid: Tensor  # (M, B, L)
    targets: Sequence[Tensor]
    """These are the fields of `Targets`, each as `(M, B, L, ...)`."""


class CropDrawer:
    """Keeps the videos end to end on a device, and draws from them with torch's random numbers."""

    def __init__(
        self,
        inputs: Sequence[np.ndarray],
        lessons: Sequence[Lesson],
        source: Source,
        scheme: Scheme,
        members: int,
        device: torch.device,
    ) -> None:
        def joined(arrays: Sequence[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays)).to(device)

        self._source, self._members, self._device = source, members, device
        self._features = joined(inputs)
        in_turn = [lesson.targets[member] for member in range(members) for lesson in lessons]
        self.targets = [joined(own) for own in zip(*in_turn, strict=True)]
        """Each field has all steps of the first member, then those of the second, and so on."""
        self._folds = joined([lesson.folds for lesson in lessons])
        lengths = np.array([len(own) for own in inputs])
        self._ends = torch.from_numpy(lengths.cumsum()).to(device)
        self._starts = self._ends - torch.from_numpy(lengths).to(device)
        self._means = joined([own.mean(axis=0, dtype=np.float32)[None] for own in inputs])
        self._length = int(min(2 ** (scheme.blocks + 1), np.percentile(lengths, 80)))
        self._count = max(2, round(min(STEPS_IN_A_BATCH, lengths.sum() / 3) / self._length))
        self._chances = torch.stack([self._chances_for(m) for m in range(members)]).cumsum(dim=1)
        size = members * self._count * self._length * self._features.shape[1]
        # New noise for every batch would take a third of the time.
        self._noise = torch.randn(2 * size, device=device)

    def _chances_for(self, member: int) -> Tensor:
        """Returns how likely each step is to be the centre of one of this member's crops."""
        _, presence, _, weights = (own.chunk(self._members)[member] for own in self.targets)
        usable = (weights.amax(dim=1) * (self._folds != member)).double()
        chances, is_guessed = torch.zeros_like(usable), self._folds == GUESSED
        for part, share in [(is_guessed, _GUESSED_SHARE), (~is_guessed, 1 - _GUESSED_SHARE)]:
            # Half of the crops lie around an action, however rare actions are.
            for among in (usable * part, usable * part * presence.amax(dim=1)):
                chances += share * among / among.sum().clamp(min=1e-9)
        return chances / chances.sum().clamp(min=1e-9)

    def draw(self) -> Crops:
        shape = (self._members, self._count)
        draws = torch.rand(shape, dtype=torch.float64, device=self._device)
        centres = torch.searchsorted(self._chances, draws).clamp(max=len(self._folds) - 1)
        videos = torch.searchsorted(self._ends, centres, right=True)
        first, end = self._starts[videos], self._ends[videos]
        speeds = self._uniform(_MOST_LOG_SPEED, *shape).exp().double()
        span = speeds * self._length
        starts = torch.minimum(centres - span * torch.rand_like(span), end - span).maximum(first)
        offsets = torch.arange(self._length, device=self._device) + torch.rand_like(span)[..., None]
        rows = (starts[..., None] + speeds[..., None] * offsets).long()
        valid = rows < end[..., None]
        rows = torch.minimum(rows, end[..., None] - 1)

        own_folds = torch.arange(self._members, device=self._device)[:, None, None]
        own_rows = rows + own_folds * len(self._folds)
        *targets, weights = (F.embedding(own_rows, own) for own in self.targets)
        weights *= (valid & (self._folds[rows] != own_folds))[..., None]
        features = F.embedding(rows, self._features).float()
        if self._source.flow_shape:
            if self._source.mirrors:
                half = features[:, self._count // 2 :]
                half.copy_(mirror(half, self._source.flow_shape))
            features = self._moved_camera(features, self._source.flow_shape)
        elif self._source.kind == "plain":
            others = self._means[torch.randint_like(videos, len(self._means))]
            towards = self._uniform(1, *shape, 1).relu() * (others - self._means[videos])
            features += towards[:, :, None]
        features *= F.dropout(torch.ones_like(features[:, :, :1]), _DROPPED_CHANNELS)
        noise = self._noise[int(torch.randint(features.numel(), ())) :][: features.numel()]
        features.add_(noise.view_as(features), alpha=_NOISE)
        return Crops(features, valid, [*targets, weights])

    def _moved_camera(self, flow: Tensor, shape: tuple[int, int, int]) -> Tensor:
        """Shifts and zooms each crop's picture, and scales its motion."""
        _, rows, columns = shape
        count = self._members * self._count
        zooms, gains = (self._uniform(x, count, 1).exp() for x in (_MOST_LOG_ZOOM, _MOST_LOG_GAIN))

        def resampling(size: int) -> Tensor:
            cells = torch.arange(size, device=self._device)
            shifts = (size - 1) / 2 + size * self._uniform(_MOST_SHIFT, count, 1)
            places = ((cells - (size - 1) / 2) * zooms + shifts).clamp(0, size - 1)
            return (1 - (cells[:, None] - places[:, None]).abs()).relu()

        across = flow.view(count, -1, columns) @ (resampling(columns) * gains[..., None])
        turned = across.view(count, -1, rows, columns).mT.reshape(count, -1, rows)
        return (turned @ resampling(rows)).view(count, -1, columns, rows).mT.reshape(flow.shape)

    def _uniform(self, limit: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self._device).uniform_(-limit, limit)
