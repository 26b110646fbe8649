"""A project of BORIS (Friard and Gamba). An event of a state either starts it or stops it."""

from datetime import datetime
from itertools import accumulate
from typing import Any

from pydantic import Field
from pydantic_core import to_json

from pipeline.annotations.classes import class_name_at
from pipeline.annotations.dataset import Action, AnnotatedVideo, Annotations
from pipeline.annotations.export import ID_FIELD, SUBSET_FIELD, Export, in_tracks
from pipeline.annotations.source import Loose, Seconds, Source, checked_id, media_name
from pipeline.messages.errors import ActionmineError

_PLAYERS = 8


class _Behavior(Loose):
    code: str
    type: str


class _MediaInfo(Loose):
    length: dict[str, Seconds] = Field(default_factory=dict)
    offset: dict[str, Seconds] = Field(default_factory=dict)


class _Observation(Loose):
    type: str
    file: dict[str, list[str]] | list[str] = Field(default_factory=dict)
    events: list[list[Any]] = Field(default_factory=list)
    time_offset: Seconds = Field(0, alias="time offset")
    media_info: _MediaInfo = Field(default_factory=_MediaInfo)
    independent_variables: dict[str, Any] = Field(default_factory=dict)


class _Project(Loose):
    behaviors_conf: dict[str, _Behavior]
    observations: dict[str, _Observation]


def recognizes(source: Source) -> bool:
    return source.has_keys("behaviors_conf", "observations")


def read(source: Source, annotations: Annotations) -> None:
    project = source.parse(_Project, source.json)
    is_state = {one.code: "state" in one.type.lower() for one in project.behaviors_conf.values()}
    points = without_video = without_events = 0
    for name, observation in project.observations.items():
        where = f"{source.path}, observation {name!r}"
        players = observation.file if isinstance(observation.file, dict) else {}
        if observation.type != "MEDIA" or not players.get("1"):
            without_video += 1
            continue
        # It may only be waiting to be coded. One that we wrote is known to hold no action.
        if not observation.events and not observation.independent_variables.get(ID_FIELD):
            without_events += 1
            continue
        events = [
            source.parse(tuple[Seconds, str, str, str], event[:4], f"an event of {name!r}: ")
            for event in observation.events
        ]
        unknown = [code for _, _, code, _ in events if code not in is_state]
        if unknown:
            raise ActionmineError(f"{where}: the behavior {unknown[0]!r} is not in the ethogram.")
        states = [event for event in events if is_state[event[2]]]
        points += len(events) - len(states)
        _add_to_videos(annotations, observation, players["1"], _paired(states, where), where)
    source.say_passed_over(points, "point event", "without a length")
    source.say_passed_over(without_video, "observation", "without a video")
    source.say_passed_over(without_events, "observation", "without events")


def _paired(events: list[tuple[float, str, str, str]], where: str) -> list[Action]:
    actions = []
    started: dict[tuple[str, str, str], float] = {}
    for time, subject, code, modifier in sorted(events, key=lambda event: event[0]):
        if (subject, code, modifier) in started:
            start = started.pop((subject, code, modifier))
            actions.append(Action(start, time, class_name_at(where, code)))
        else:
            started[subject, code, modifier] = time
    for (_, code, _), time in started.items():
        raise ActionmineError(
            f"{where}: {code!r} starts at {time:g} s and never stops. Pair it in BORIS."
        )
    return actions


def _add_to_videos(
    annotations: Annotations,
    observation: _Observation,
    files: list[str],
    actions: list[Action],
    where: str,
) -> None:
    """The first player shows its files one after another, on one clock."""
    info, variables = observation.media_info, observation.independent_variables
    if any(file not in info.length for file in files[:-1]):
        raise ActionmineError(f"{where} has several videos, and lacks their lengths.")
    shift = observation.time_offset + info.offset.get("1", 0)
    starts = list(accumulate((info.length[file] for file in files[:-1]), initial=shift))
    own_id = str(variables.get(ID_FIELD) or "") if len(files) == 1 else ""
    for file, first, end in zip(files, starts, [*starts[1:], float("inf")], strict=True):
        video = checked_id(own_id, where) if own_id else media_name(file, where)
        entry = annotations.add_video(video, str(variables.get(SUBSET_FIELD) or "") or None)
        if info.length.get(file):
            annotations.durations[video] = info.length[file]
        for action in actions:
            if action.end > first and action.start < end:
                times = max(action.start, first) - first, min(action.end, end) - first
                annotations.add_action(
                    entry, Action(round(times[0], 6), round(times[1], 6), action.label)
                )


def write(export: Export) -> bytes:
    videos, date = export.annotations.videos, datetime.now().isoformat(timespec="seconds")
    labels = sorted({action.label for entry in videos.values() for action in entry.marked})
    observations = {video: _observation(export, video, videos[video], date) for video in videos}
    subjects = sorted({event[1] for own in observations.values() for event in own["events"]} - {""})
    behavior = {"type": "State event", "key": "", "description": "", "category": "", "color": ""}
    behavior |= {"modifiers": "", "excluded": "", "coding map": ""}
    variable = {"description": "", "type": "text", "default value": "", "possible values": ""}
    project = {
        "project_format_version": "7.0",
        "project_name": "actionmine",
        "project_date": date,
        "project_description": "",
        "time_format": "s",
        "behaviors_conf": _numbered([behavior | {"code": label} for label in labels]),
        "subjects_conf": _numbered([{"key": "", "name": s, "description": ""} for s in subjects]),
        "independent_variables": _numbered(
            [variable | {"label": f} for f in (ID_FIELD, SUBSET_FIELD)]
        ),
        "observations": observations,
        "behavioral_categories": [],
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }
    return to_json(project, indent=1)


def _observation(export: Export, video: str, entry: AnnotatedVideo, date: str) -> dict[str, Any]:
    file, seconds = export.source_of(video), export.annotations.durations.get(video)
    # A subject cannot be in one state twice, so an overlap goes to another subject.
    events = [
        [time, f"overlap {track}" if track else "", action.label, "", ""]
        for track, action in in_tracks(entry.marked)
        for time in (action.start, action.end)
    ]
    return {
        "type": "MEDIA",
        "date": date,
        "description": "",
        "file": {str(player): [file] if player == 1 else [] for player in range(1, _PLAYERS + 1)},
        "time offset": 0.0,
        "events": sorted(events, key=lambda event: event[0]),
        "independent_variables": {ID_FIELD: video, SUBSET_FIELD: entry.subset or ""},
        "media_info": {
            "length": {file: seconds} if seconds else {},
            "fps": {file: export.fps} if export.fps else {},
            "hasVideo": {file: True},
            "hasAudio": {file: False},
            "offset": {"1": 0.0},
        },
        "visualize_spectrogram": False,
        "close_behaviors_between_videos": False,
    }


def _numbered(items: list[dict[str, str]]) -> dict[str, dict[str, str]]:
    return {str(number): item for number, item in enumerate(items)}
