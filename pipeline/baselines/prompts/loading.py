"""Stored prompts as a classifier of any class names."""

from collections.abc import Sequence

import safetensors.torch

from localizer.classes.naming import Classifier
from pipeline.baselines.prompts.model import LOGIT_SCALE, PromptedClassifier
from pipeline.encoders.text import TextSide
from pipeline.workers.devices import best_device


def prompted_classifier(
    weights: bytes, text: TextSide, names: Sequence[str], rivals: Sequence[str]
) -> Classifier:
    model = PromptedClassifier(text.load_encoder(), text.dimension)
    model.load_state_dict(safetensors.torch.load(weights))
    model.move_to(best_device()).eval()
    background = model.class_vectors(rivals) if rivals else None
    vectors = model.class_vectors(names)
    return Classifier(vectors, LOGIT_SCALE, background=background, pooling=model.pooling)
