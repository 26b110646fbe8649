"""Converts a localizer's weights to and from the bytes that the store keeps."""

from collections.abc import Mapping

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from localizer.classes.footage import KnownFootage, without_footage
from localizer.model.localizer import Localizer, build_localizer
from pipeline.store.models import ModelCard, read_weights
from pipeline.store.store import Store


def serialize_weights(weights: Mapping[str, Tensor], footage: KnownFootage | None = None) -> bytes:
    """The footage decides the pseudo-labels too, so the weights' digest must cover it."""
    arrays = {name: own.detach().cpu().contiguous().numpy() for name, own in weights.items()}
    return safetensors.numpy.save(arrays | (footage.arrays() if footage else {}))


def as_state(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in without_footage(arrays).items()}


def load_localizer(store: Store, card: ModelCard) -> Localizer:
    model = build_localizer(card.space.dimension, card.architecture)
    model.load_state_dict(as_state(safetensors.numpy.load(read_weights(store, card))))
    return model.eval()
