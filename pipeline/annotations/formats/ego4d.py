"""Ego4D's moments (Grauman et al.). As in its benchmark: by clip, and the primary labels only."""

from pydantic import Field

from pipeline.annotations.classes import ClassName
from pipeline.annotations.dataset import Action, Annotations
from pipeline.annotations.source import Loose, Seconds, Source, checked_id


class _Label(Loose):
    start_time: Seconds
    end_time: Seconds
    label: ClassName
    primary: bool = True


class _Annotator(Loose):
    labels: list[_Label]


class _Clip(Loose):
    clip_uid: str
    annotations: list[_Annotator] = Field(default_factory=list)


class _Video(Loose):
    split: str | None = None
    clips: list[_Clip]


def recognizes(source: Source) -> bool:
    return (
        source.has_keys("videos")
        and isinstance(source.json["videos"], list)
        and not source.has_keys("database")
    )


def read(source: Source, annotations: Annotations) -> None:
    secondary = 0
    for video in source.parse(list[_Video], source.json["videos"], "videos."):
        for clip in video.clips:
            entry = annotations.add_video(checked_id(clip.clip_uid, source.path), video.split)
            for one in (label for annotator in clip.annotations for label in annotator.labels):
                if one.primary:
                    annotations.add_action(entry, Action(one.start_time, one.end_time, one.label))
                secondary += not one.primary
    source.say_passed_over(secondary, "label", "not marked as primary")
