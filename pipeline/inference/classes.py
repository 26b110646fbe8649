"""From class names to their vectors, through the text side of a store's encoder."""

from collections.abc import Sequence

import numpy as np

from localizer.naming import unit_length
from pipeline.annotations.classes import words_of
from pipeline.encoders.text import TextSide


def embed_classes(text: TextSide, names: Sequence[str], templates: Sequence[str]) -> np.ndarray:
    """Each name's mean direction over the templates, in which `{}` stands for its words."""
    texts = [template.replace("{}", words_of(name)) for name in names for template in templates]
    return unit_length(text.embed(texts)).reshape(len(names), len(templates), -1).mean(axis=1)
