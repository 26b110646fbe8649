"""Users' names for models, label sets and videos, which become parts of keys."""

import re

from pipeline.messages.errors import ActionmineError


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise ActionmineError(
            f"{name!r} cannot name a model or a label set. Use up to 100 letters, digits, "
            "'_', '.' and '-', starting with a letter or a digit."
        )
    return name


def file_name_for(video: str) -> str:
    """The id, with what could lead out of a folder or hide a file percent-encoded."""
    return re.sub(r"^\.|[%/\\\x00-\x1f]", lambda found: f"%{ord(found[0]):02X}", video)
