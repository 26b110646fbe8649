"""Calling a library that may download from the Hugging Face hub."""

import textwrap
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from huggingface_hub import constants

from pipeline.messages.errors import ActionmineError

Loaded = TypeVar("Loaded")


def load_cached_first(load: Callable[[], Loaded], what: str, advice: str) -> Loaded:
    # Cached weights first: no request leaves the machine, and they cannot change under a store.
    was_offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        with suppress(Exception):
            return load()
    finally:
        constants.HF_HUB_OFFLINE = was_offline
    try:
        return load()
    # The libraries raise a dozen unrelated types for weights that they cannot get or read.
    except Exception as error:
        cause = textwrap.shorten(str(error), 250, placeholder=" ...")
        raise ActionmineError(f"Cannot load {what}: {cause}\n{advice}") from error


def folder_advice(family: str) -> str:
    return (
        "Download the model's repository from huggingface.co (`hf download REPO --local-dir "
        f"FOLDER`) and pass --encoder {family}:FOLDER, or point HF_HOME at a cache that holds it."
    )
