"""The class-agnostic localizer: ActionFormer (Zhang et al., ECCV 2022) with one class."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from localizer.layers import ConvStack, TemporalConv, TransformerBlock, sinusoids
from localizer.settings import Architecture

_ACTION_PRIOR = 0.01
# A head is three convolutions of kernel 3.
_HEAD_REACH = 3


class Predictions(NamedTuple):
    """One entry per point of the pyramid, level 0 first."""

    logits: Tensor  # (B, P)
    offsets: Tensor  # (B, P, 2) to the start and the end, in strides of the point's level
    valid: Tensor  # (B, P)


class Head(nn.Module):
    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.trunk = ConvStack(width, width)
        self.output = TemporalConv(width, outputs, bias=True)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        x = self.trunk(x, valid)
        # In bfloat16, scores would tie and boundaries would be rounded to 3 digits.
        with torch.autocast(x.device.type, enabled=False):
            return self.output(x.float())

    def at(self, x: Tensor, valid: Tensor, wanted: Tensor) -> Tensor:
        """The same where `wanted`, for the cost of those positions. Rows end with padding."""
        seen = F.max_pool1d(wanted.flatten()[None].float(), 2 * _HEAD_REACH + 1, 1, _HEAD_REACH)
        # At least one position, since a convolution refuses an empty input.
        seen[0, -1] = 1
        near = seen[0].nonzero()[:, 0]
        outputs = self(x.flatten(0, 1)[near][None], valid.flatten()[near][None])[0]
        everywhere = outputs.new_zeros(wanted.numel(), outputs.shape[1])
        return everywhere.index_copy(0, near, outputs).unflatten(0, wanted.shape)


class Localizer(nn.Module):
    def __init__(self, input_dimension: int, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width, levels = architecture.width, architecture.levels
        shape = (width, architecture.heads, architecture.attention_window)
        self.embedding = ConvStack(input_dimension, width)
        self.stem = nn.ModuleList(
            TransformerBlock(*shape, stride=1) for _ in range(architecture.stem_blocks)
        )
        windows = [architecture.attention_window] * (levels - 1)
        if architecture.global_top_level and architecture.resample_to:
            windows[-1] = 2 * math.ceil(architecture.resample_to / 2 ** (levels - 1)) + 1
        self.branch = nn.ModuleList(
            TransformerBlock(width, architecture.heads, window, stride=2) for window in windows
        )
        self.level_norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(levels))
        self.actionness_head = Head(width, architecture.class_outputs)
        self.offset_head = Head(width, 2)
        self.offset_scales = nn.Parameter(torch.ones(levels))

        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Conv1d) and module.bias is not None:
                nn.init.zeros_(module.bias)
        prior_logit = math.log(_ACTION_PRIOR / (1 - _ACTION_PRIOR))
        nn.init.constant_(self.get_parameter("actionness_head.output.bias"), prior_logit)

    def pyramid(self, features: Tensor, valid: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each level's normalized features and mask, from `(B, T, D)` and `(B, T)`."""
        x = self.embedding(features, valid).float()
        if self.architecture.position_encoding:
            x = x + sinusoids(*x.shape[1:]).to(x.device)
        for block in self.stem:
            x, valid = block(x, valid)
        levels = [(x, valid)]
        for block in self.branch:
            levels.append(block(*levels[-1]))
        return [(norm(x), mask) for norm, (x, mask) in zip(self.level_norms, levels, strict=True)]

    def forward(
        self, features: Tensor, valid: Tensor, wanted: Tensor | None = None, min_score: float = 0
    ) -> Predictions:
        """Offsets are right only at the `(B, P)` wanted points, or else from `min_score` up."""
        levels = self.pyramid(features, valid)
        sizes = [mask.shape[1] for _, mask in levels]
        # The heads are shared, so they run once over all levels, kept apart by a padded position.
        x = torch.cat([F.pad(x, (0, 0, 0, 1)) for x, _ in levels], dim=1)
        valid = _with_gaps([mask for _, mask in levels])
        logits = self.actionness_head(x, valid).amax(dim=2)
        if wanted is None:
            wanted = valid & (logits.sigmoid() >= min_score)
        else:
            wanted = _with_gaps(wanted.split(sizes, dim=1))
        offsets = _without_gaps(self.offset_head.at(x, valid, wanted), sizes)
        scaled = [level * scale for level, scale in zip(offsets, self.offset_scales, strict=True)]
        return Predictions(
            logits=torch.cat(_without_gaps(logits, sizes), dim=1),
            offsets=F.relu(torch.cat(scaled, dim=1)),
            valid=torch.cat([mask for _, mask in levels], dim=1),
        )


def _with_gaps(masks: Sequence[Tensor]) -> Tensor:
    return torch.cat([F.pad(mask, (0, 1)) for mask in masks], dim=1)


def _without_gaps(x: Tensor, sizes: list[int]) -> list[Tensor]:
    return [level[:, :-1] for level in x.split([size + 1 for size in sizes], dim=1)]
