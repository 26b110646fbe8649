"""Label Studio's JSON of tasks with timeline labels. Frames count from 1 and include the last."""

import re
from typing import Any
from urllib.parse import quote, unquote

from pydantic import Field
from pydantic_core import to_json

from pipeline.annotations.classes import ClassName
from pipeline.annotations.dataset import Action, Annotations
from pipeline.annotations.export import ID_FIELD, SUBSET_FIELD, Export
from pipeline.annotations.source import Loose, Seconds, Source, checked_id, in_order, media_name
from pipeline.files.suffixes import has_video_suffix
from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import say

NEEDS_FPS = "Give --fps: the `frameRate` of the project's Video tag, which is 24 unless it is set."
_KIND = "timelinelabels"
# Label Studio puts a random prefix before an uploaded file's name.
_UPLOAD = re.compile(r"^.*\bupload/\d+/[0-9a-f]{8}-")
_LOCAL_FILES = "/data/local-files/?d="


class _Range(Loose):
    start: Seconds
    end: Seconds


class _Region(Loose):
    ranges: list[_Range]
    timelinelabels: list[ClassName]


class _Result(Loose):
    type: str = ""
    value: Any = None


class _Pass(Loose):
    result: list[_Result] = Field(default_factory=list)
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Loose):
    data: dict[str, Any]
    annotations: list[_Pass] = Field(default_factory=list)
    predictions: list[_Pass | int] = Field(default_factory=list)
    """An export may have only their ids."""


def recognizes(source: Source) -> bool:
    tasks = source.json
    return bool(
        isinstance(tasks, list) and tasks and isinstance(tasks[0], dict) and "data" in tasks[0]
    )


def read(source: Source, annotations: Annotations) -> None:
    tasks, fps = source.parse(list[_Task], source.json), source.fps
    if not fps:
        raise ActionmineError(f"{source.path} is Label Studio's, and counts frames. {NEEDS_FPS}")
    are_guesses = not any(task.annotations for task in tasks)
    if are_guesses:
        say(f"{source.path} has no annotations, so its predictions are read.")
    unlabeled = further = others = 0
    for number, task in enumerate(tasks, 1):
        where, given = (
            f"{source.path}, task {number}",
            task.predictions if are_guesses else task.annotations,
        )
        passes = [one for one in given if isinstance(one, _Pass) and not one.was_cancelled]
        if not passes:
            unlabeled += 1
            continue
        further += len(passes) - 1
        chosen = next((one for one in passes if one.ground_truth), passes[-1])
        entry = annotations.add_video(
            _video_of(task, where), str(task.data.get(SUBSET_FIELD) or "") or None
        )
        others += sum(result.type != _KIND for result in chosen.result)
        for value in (result.value for result in chosen.result if result.type == _KIND):
            region = source.parse(_Region, value, f"task {number}: ")
            for frames in region.ranges:
                for label in region.timelinelabels:
                    action = Action((frames.start - 1) / fps, frames.end / fps, label)
                    in_order(action, f"frame {frames.start:g}", f"frame {frames.end:g}", where)
                    annotations.add_action(entry, action)
    if others and not any(entry.marked for entry in annotations.videos.values()):
        raise ActionmineError(f"{source.path} has no timeline labels, only results of other kinds.")
    source.say_passed_over(unlabeled, "task", "without an annotation")
    source.say_passed_over(further, "annotation", "beside a task's ground truth or else its last")
    source.say_passed_over(others, "result", "of another kind than timeline labels")


def _video_of(task: _Task, where: str) -> str:
    if task.data.get(ID_FIELD):
        return checked_id(str(task.data[ID_FIELD]), where)
    texts = [value for value in task.data.values() if isinstance(value, str)]
    videos = (
        [task.data["video"]]
        if task.data.get("video") in texts
        else list(filter(has_video_suffix, texts))
    )
    if len(videos) != 1:
        raise ActionmineError(f'{where} does not name one video. Put it under "video" in its data.')
    location = videos[0]
    if _LOCAL_FILES in location:
        return media_name(unquote(location.partition(_LOCAL_FILES)[2]), where)
    return media_name(_UPLOAD.sub("", location), where)


def write(export: Export) -> bytes:
    assert export.fps
    tasks = []
    for video, entry in export.annotations.videos.items():
        file = export.source_of(video)
        address = _LOCAL_FILES + quote(file.lstrip("/")) if file.startswith("/") else file
        data = {"video": address, ID_FIELD: video} | (
            {SUBSET_FIELD: entry.subset} if entry.subset else {}
        )
        results = [_result_of(n, action, export.fps) for n, action in enumerate(entry.marked)]
        kind = "predictions" if export.are_guesses else "annotations"
        tasks.append({"data": data, kind: [{"result": results}]})
    return to_json(tasks, indent=1)


def _result_of(number: int, action: Action, fps: float) -> dict[str, object]:
    first = round(action.start * fps) + 1
    frames = {"start": first, "end": max(first, round(action.end * fps))}
    return {
        "id": f"segment{number}",
        "type": _KIND,
        "from_name": "videoLabels",
        "to_name": "video",
        "value": {"ranges": [frames], _KIND: [action.label]},
    }
