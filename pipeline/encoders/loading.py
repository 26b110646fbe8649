"""Loading a named encoder with its pretrained weights."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.encoders.names import canonical_encoder_name
from pipeline.messages.errors import ActionmineError
from pipeline.store.space import FeatureSpace

if TYPE_CHECKING:
    from pipeline.encoders.backbone import Backbone
    from pipeline.encoders.text import TextSide


def load_backbone(name: str) -> "Backbone":
    family, _, model = canonical_encoder_name(name).partition(":")
    if model.startswith("/") and not Path(model).exists():
        raise ActionmineError(f"The encoder's weights are missing: there is no {model}.")
    # By name, since each family's library takes seconds to import.
    return importlib.import_module(f"pipeline.encoders.{family}_family").load(model)


def backbone_of(space: FeatureSpace) -> "Backbone":
    backbone = load_backbone(space.require_encoder())
    if backbone.weights_digest() != space.weights_digest:
        raise ActionmineError(
            f"On this machine {space.encoder} has other weights than those of the store."
        )
    return backbone


def text_side_of(space: FeatureSpace) -> "TextSide":
    text = backbone_of(space).text
    if text is None:
        raise ActionmineError(
            f"The store's encoder {space.encoder} has no text side, so it cannot name actions. "
            "Use a store made with a CLIP encoder, or `detect --class-vectors`."
        )
    return text
