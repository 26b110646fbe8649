"""The two training losses, per point and before normalization."""

import torch
import torch.nn.functional as F
from torch import Tensor

_FOCAL_ALPHA = 0.25
_FOCAL_GAMMA = 2


def focal_loss(logits: Tensor, positive: Tensor) -> Tensor:
    towards_truth = torch.where(positive, logits, -logits)
    weight = torch.where(positive, _FOCAL_ALPHA, 1 - _FOCAL_ALPHA)
    return -weight * torch.sigmoid(-towards_truth) ** _FOCAL_GAMMA * F.logsigmoid(towards_truth)


def diou_loss(offsets: Tensor, targets: Tensor) -> Tensor:
    """Distance-IoU of two segments given as `(..., 2)` distances from one point inside both."""
    overlap = torch.minimum(offsets, targets).sum(-1)
    # The segments share a point, so their union is also what encloses them.
    union = torch.maximum(offsets, targets).sum(-1).clamp(min=1e-8)
    centre_distance = (offsets.diff(dim=-1) - targets.diff(dim=-1))[..., 0] / 2
    return 1 - overlap / union + (centre_distance / union) ** 2
