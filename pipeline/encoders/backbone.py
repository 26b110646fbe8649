"""The small interface that every family of encoders fills in."""

import hashlib
from dataclasses import dataclass

import torch
from torch import nn

from pipeline.encoders.text import TextSide
from pipeline.store.space import Preprocessing


@dataclass(frozen=True)
class Backbone:
    vision: nn.Module
    """From normalized `(N, 3, size, size)` frames to `(N, dimension)` embeddings."""
    dimension: int
    size: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    text: TextSide | None = None
    encodes_windows: bool = False
    """Whether `vision` takes a snippet's frames together, as `(N, frames, 3, size, size)`."""

    @property
    def preprocessing(self) -> Preprocessing:
        resize = round(self.size * 256 / 224)
        return Preprocessing(resize=resize, crop=self.size, mean=self.mean, std=self.std)

    def weights_digest(self) -> str:
        """Of the values alone, so that a library that renames its layers keeps the digest."""
        tensors = (t.detach().to("cpu", torch.float32) for t in self.vision.parameters())
        digests = sorted(hashlib.sha256(t.contiguous().numpy().data).digest() for t in tensors)
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16]
