"""An encoder's text side, which is read from disk only when texts are embedded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

_BATCH_TEXTS = 64


class TextEncoder(NamedTuple):
    tokenize: Callable[[list[str]], torch.Tensor]
    encode: Callable[[torch.Tensor], torch.Tensor]
    """From `N` rows of tokens to `(N, D)` embeddings."""
    module: torch.nn.Module
    """The weights behind `encode`."""


@dataclass(frozen=True)
class TextSide:
    load_encoder: Callable[[], TextEncoder]
    dimension: int
    logit_scale: float
    """What cosines are multiplied by before a softmax: 100 for CLIP."""

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """`(N, D)` float32 in the snippets' space, not normalized. Long texts are truncated."""
        embeddings = np.empty((len(texts), self.dimension), np.float32)
        for first in range(0, len(texts), _BATCH_TEXTS):
            batch = slice(first, first + _BATCH_TEXTS)
            tokenize, encode, _ = self._encoder
            with torch.inference_mode():
                embeddings[batch] = encode(tokenize(list(texts[batch]))).numpy()
        return embeddings

    @cached_property
    def _encoder(self) -> TextEncoder:
        return self.load_encoder()
