"""Loading a named encoder with its pretrained weights, or saying how to supply them."""

import importlib
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from pipeline.encoders.backbone import Backbone
from pipeline.errors import ActionmineError


def load_backbone(name: str) -> Backbone:
    family, _, model = name.partition(":")
    if model.startswith("/") and not Path(model).exists():
        raise ActionmineError(f"The encoder's weights are missing: there is no {model}.")
    load = importlib.import_module(f"pipeline.encoders.{family}_family").load
    # Cached weights first: no request leaves the machine, and they cannot change under a store.
    with suppress(Exception), patch("huggingface_hub.constants.HF_HUB_OFFLINE", True):
        return load(model)
    try:
        return load(model)
    except ActionmineError:
        raise
    # The libraries raise a dozen unrelated types for weights that they cannot get or read.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise ActionmineError(
            f"Cannot load the weights of {name}: {cause}\nDownload the model's repository from "
            f"huggingface.co (`hf download REPO --local-dir FOLDER`) and pass --encoder "
            f"{family}:FOLDER, or point HF_HOME at a cache that holds it."
        ) from error
