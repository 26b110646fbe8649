"""Reading annotations as they are published: JSON, a table, or THUMOS14's text files."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from pipeline.annotations.classes import ClassName
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Action, Annotations
from pipeline.annotations.tables import add_table, find_annotation_table, in_order
from pipeline.annotations.times import parse_seconds
from pipeline.files.text import (
    read_json,
    read_text,
)
from pipeline.messages.errors import ActionmineError, first_problem

Seconds = Annotated[float, Field(allow_inf_nan=False)]

_THUMOS_FILE = re.compile(r"(.+)_(val|test)\.txt", re.IGNORECASE)
_THUMOS_SUBSETS = {"val": "Validation", "test": "Test"}


class _JsonAction(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
    segment: tuple[Seconds, Seconds]
    label: ClassName | None = Field(None, validation_alias=AliasChoices("label", "label_name"))


class _JsonVideo(BaseModel):
    model_config = ConfigDict(defer_build=True)
    subset: str | None = None
    annotations: list[_JsonAction] | None = None
    duration: Any = None


def read_annotations(path: Path) -> Annotations:
    if not path.exists():
        raise ActionmineError(f"There are no annotations at {path}.")
    annotations = Annotations(str(path))
    if path.is_dir():
        _add_thumos_files(annotations, sorted(path.rglob("[!.]*")))
    elif is_json(path):
        _add_json(annotations, read_json(path))
    elif _THUMOS_FILE.fullmatch(path.name) and not find_annotation_table(path):
        _add_thumos_files(annotations, [path])
    else:
        add_table(annotations, path)
    if not annotations.videos:
        raise ActionmineError(f"{path} annotates no videos.")
    return annotations


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _add_json(annotations: Annotations, content: Any) -> None:
    if not isinstance(content, dict) or "database" not in content:
        hint = " It holds results." if isinstance(content, dict) and "results" in content else ""
        raise ActionmineError(
            f'{annotations.source} has no "database" of videos, as ActivityNet\'s JSON does.{hint}'
        )
    try:
        database = TypeAdapter(dict[str, _JsonVideo]).validate_python(content["database"])
    except ValidationError as error:
        raise ActionmineError(f"{annotations.source}: database.{first_problem(error)}") from None
    has_labels = any(a.label for listed in database.values() for a in listed.annotations or [])
    for video, listed in database.items():
        entry = annotations.add_video(video.strip(), listed.subset and listed.subset.strip())
        # It only serves a check, so one that is no number is no error.
        with suppress(TypeError, ValueError, OverflowError):
            if 0 < float(listed.duration) < math.inf:
                annotations.durations[video.strip()] = float(listed.duration)
        for action in listed.annotations or []:
            if has_labels and not action.label:
                raise ActionmineError(
                    f"{annotations.source}: a segment of {video!r} has no label, though others do."
                )
            annotations.add_action(entry, Action(*action.segment, action.label or AGNOSTIC_LABEL))


def _add_thumos_files(annotations: Annotations, paths: list[Path]) -> None:
    names = {path: _THUMOS_FILE.fullmatch(path.name) for path in paths}
    files = {path: name for path, name in names.items() if name}
    if not files:
        raise ActionmineError(
            f"The folder {annotations.source} has no files like THUMOS14's `HighJump_val.txt`."
        )
    for path, name in files.items():
        for number, line in enumerate(read_text(path).splitlines(), 1):
            where, cells = f"{path}, line {number}", line.split()
            if not cells:
                continue
            if len(cells) != 3:
                raise ActionmineError(f"{where} is not a video, a start and an end: {line!r:.80}")
            entry = annotations.add_video(cells[0], _THUMOS_SUBSETS[name[2].lower()])
            action = Action(parse_seconds(cells[1], where), parse_seconds(cells[2], where), name[1])
            annotations.add_action(entry, in_order(action, cells[1], cells[2], where))
