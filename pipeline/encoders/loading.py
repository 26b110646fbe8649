"""Loading a named encoder with its pretrained weights."""

import importlib
from pathlib import Path

from pipeline.encoders.backbone import Backbone
from pipeline.encoders.names import canonical_encoder_name
from pipeline.errors import ActionmineError


def load_backbone(name: str) -> Backbone:
    family, _, model = canonical_encoder_name(name).partition(":")
    if model.startswith("/") and not Path(model).exists():
        raise ActionmineError(f"The encoder's weights are missing: there is no {model}.")
    # By name, since each family's library takes seconds to import.
    return importlib.import_module(f"pipeline.encoders.{family}_family").load(model)
