"""ActivityNet's JSON, as FineAction and ActionFormer publish it too, with or without `database`."""

import math
from contextlib import suppress
from typing import Any

from pydantic import AliasChoices, Field, model_validator
from pydantic_core import to_json

from pipeline.annotations.classes import ClassName
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Action, Annotations
from pipeline.annotations.export import Export
from pipeline.annotations.source import Loose, Seconds, Source
from pipeline.messages.errors import ActionmineError


class _Action(Loose):
    segment: tuple[Seconds, Seconds]
    label: ClassName | None = Field(None, validation_alias=AliasChoices("label", "label_name"))

    @model_validator(mode="before")
    @classmethod
    def _from_two_times(cls, action: Any) -> Any:
        """As the clips of Ego4D's moments are passed around."""
        if isinstance(action, dict) and {"start_time", "end_time"} <= action.keys():
            return {"segment": (action["start_time"], action["end_time"])} | action
        return action


class _Video(Loose):
    subset: str | None = None
    annotations: list[_Action] | None = None
    duration: Any = Field(None, validation_alias=AliasChoices("duration", "duration_second"))


def recognizes(source: Source) -> bool:
    return source.suffix in (".json", ".boris")


def read(source: Source, annotations: Annotations) -> None:
    content = source.json
    if source.has_keys("database"):
        database = source.parse(dict[str, _Video], content["database"], "database.")
    elif source.has_keys() and any(
        isinstance(v, dict) and "annotations" in v for v in content.values()
    ):
        database = source.parse(dict[str, _Video], content)
    else:
        hint = " It holds results." if source.has_keys("results") else ""
        raise ActionmineError(
            f'{source.path} has no "database" of videos, as ActivityNet\'s JSON does, and is no '
            f"file of BORIS, Label Studio, VIA 3 or Ego4D.{hint}"
        )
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
                    f"{source.path}: a segment of {video!r} has no label, though others do."
                )
            annotations.add_action(entry, Action(*action.segment, action.label or AGNOSTIC_LABEL))


def write(export: Export) -> bytes:
    database: dict[str, dict[str, object]] = {}
    for video, entry in export.annotations.videos.items():
        actions = [{"label": label, "segment": [start, end]} for start, end, label in entry.marked]
        known = {"subset": entry.subset, "duration": export.annotations.durations.get(video)}
        database[video] = {key: value for key, value in known.items() if value}
        database[video]["annotations"] = actions
    return to_json({"version": "actionmine", "database": database}, indent=1)
