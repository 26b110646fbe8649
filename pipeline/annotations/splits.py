"""Splits of the classes into base and novel ones."""

from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter, ValidationError, model_validator

from pipeline.annotations.classes import ClassName, class_key
from pipeline.annotations.dataset import Annotations
from pipeline.files.text import read_json
from pipeline.messages.errors import ActionmineError, first_problem, some_of
from pipeline.schema.records import Record
from pipeline.schema.settings import File, Index, Settings

Side = Literal["base", "novel"]


class Split(Record):
    base: list[ClassName]
    novel: list[ClassName]

    @model_validator(mode="after")
    def _check_disjoint(self) -> Self:
        if both := [name for name in self.base if class_key(name) in self.keys("novel")]:
            raise ValueError(f"{some_of(both)} cannot be both base and novel")
        return self

    def names(self, side: Side | None) -> list[str]:
        return {"base": self.base, "novel": self.novel, None: self.base + self.novel}[side]

    def keys(self, side: Side | None) -> set[str]:
        return set(map(class_key, self.names(side)))

    def require_covers(self, annotations: Annotations) -> None:
        known = self.keys(None)
        if stray := [name for name in annotations.classes if class_key(name) not in known]:
            raise ActionmineError(
                f"The split lacks these classes of {annotations.source}: {some_of(stray)}."
            )


class SplitSettings(Settings):
    split: File | None = None
    """A file of base and novel classes. In training, only videos of base classes keep labels."""
    split_index: Index | None = None
    """Which split, if the file has several."""

    def read_split(self) -> Split | None:
        return read_split(self.split, self.split_index)


def read_splits(path: Path | None, index: int | None) -> list[Split]:
    """All of a file's splits, or the one with this index. It holds one or a list of them."""
    if path is None:
        if index is not None:
            raise ActionmineError("--split-index needs --split.")
        return []
    content = read_json(path)
    try:
        listed = content if isinstance(content, list) and content else [content]
        splits = TypeAdapter(list[Split]).validate_python(listed)
    except ValidationError as error:
        raise ActionmineError(
            f'{path} is not a split like {{"base": [...], "novel": [...]}} or a list of them: '
            f"{first_problem(error)}"
        ) from None
    if index is not None and index >= len(splits):
        raise ActionmineError(f"{path} has no split {index}: the last is {len(splits) - 1}.")
    return splits if index is None else [splits[index]]


def read_split(path: Path | None, index: int | None) -> Split | None:
    splits = read_splits(path, index)
    if len(splits) > 1:
        raise ActionmineError(
            f"Choose one of the splits in {path} with --split-index, from 0 to {len(splits) - 1}."
        )
    return splits[0] if splits else None
