"""The base of the localizer's settings, which need no torch, and the parts that they name."""

import importlib
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


def part_name(default: str | None) -> Any:
    """A field that names a module. The default is not stored, so earlier releases read the card."""
    return Field(default, pattern=r"^[a-z]\w*$", exclude_if=lambda name: name == default)


def added(default: object) -> Any:
    """A field that the first release lacks. Its default is not stored either."""
    return Field(default, exclude_if=lambda value: value == default)


def load_part(package: str, name: str) -> ModuleType:
    return importlib.import_module(f"localizer.{package}.{name}")
