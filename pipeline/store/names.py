"""The names of models and label sets, which become parts of keys."""

import re

from pipeline.errors import ActionmineError


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise ActionmineError(
            f"{name!r} cannot name a model or a label set. Use up to 100 letters, digits, "
            "'_', '.' and '-', starting with a letter or a digit."
        )
    return name
