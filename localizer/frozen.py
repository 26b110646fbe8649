"""Layers for inference alone, whose weights are converted and laid out once, not in each pass."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from localizer.layers import ConvStack, Projection, TransformerBlock
from localizer.model import Localizer

# oneDNN chooses the weights' layout for about this many rows.
_USUAL_ROWS = 1024
Activation = Literal["none", "gelu", "swish"]


class FrozenLinear(nn.Module):
    """It stays on the device of the weights that it is given."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, then: Activation = "none"
    ) -> None:
        super().__init__()
        self._weight = weight.detach().to(dtype).contiguous()
        self._bias = None if bias is None else bias.detach().to(dtype)
        self._then = then
        if weight.is_cpu and torch.cpu.get_capabilities().get("avx2"):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _USUAL_ROWS)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._weight.dtype)
        if self._weight.is_mkldnn:
            # GELU's algorithm "none" is the exact one.
            algorithm = "none" if self._then == "gelu" else ""
            product = torch.ops.mkldnn._linear_pointwise
            return product(x, self._weight, self._bias, self._then, [], algorithm)
        x = F.linear(x, self._weight, self._bias)
        return x if self._then == "none" else F.gelu(x) if self._then == "gelu" else F.silu(x)


class _FrozenConv(FrozenLinear):
    """A convolution of kernel 3, as one matrix product over each position and its neighbours."""

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        super().__init__(weight.transpose(1, 2).flatten(1), None, dtype)

    def forward(self, x: Tensor) -> Tensor:
        rows = F.pad(x.to(self._weight.dtype), (0, 0, 1, 1)).flatten(1)
        windows = rows.unfold(1, 3 * x.shape[2], x.shape[2])
        # In parts, since a copy of all windows is three times the size of a long video.
        parts = [
            FrozenLinear.forward(self, p.contiguous()) for p in windows.split(_ROWS_AT_ONCE, 1)
        ]
        return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


def freeze(model: Localizer, dtype: torch.dtype) -> Localizer:
    """In place. Afterwards the model can be neither trained, saved nor moved."""

    def frozen(linear: nn.Module, then: Activation = "none") -> FrozenLinear:
        return FrozenLinear(
            linear.get_parameter("weight"), linear.get_parameter("bias"), dtype, then
        )

    for module in list(model.modules()):
        if isinstance(module, ConvStack):
            module.convs = nn.ModuleList(_FrozenConv(w, dtype) for w in module.convs.parameters())
        elif isinstance(module, Projection):
            module.add_module("linear", frozen(module.linear))
        elif isinstance(module, TransformerBlock):
            module.add_module("attention_output", frozen(module.attention_output))
            module.mlp = nn.Sequential(frozen(module.mlp[0], "gelu"), frozen(module.mlp[2]))
    return model.eval()
