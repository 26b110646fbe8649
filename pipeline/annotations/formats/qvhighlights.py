"""QVHighlights (Lei et al.): a line of JSON for each query, with its windows in one clip."""

from pipeline.annotations.classes import ClassName
from pipeline.annotations.dataset import Action, Annotations
from pipeline.annotations.source import Loose, Seconds, Source, checked_id
from pipeline.files.text import parse_json


class _Query(Loose):
    vid: str
    query: ClassName
    relevant_windows: list[tuple[Seconds, Seconds]]
    duration: Seconds | None = None


def recognizes(source: Source) -> bool:
    return source.suffix == ".jsonl"


def read(source: Source, annotations: Annotations) -> None:
    for number, line in enumerate(source.text.split("\n"), 1):
        if not line.strip():
            continue
        where = f"{source.path}, line {number}"
        query = source.parse(_Query, parse_json(line, where), f"line {number}: ")
        video = checked_id(query.vid, where)
        entry = annotations.add_video(video, None)
        if query.duration:
            annotations.durations[video] = query.duration
        for start, end in query.relevant_windows:
            annotations.add_action(entry, Action(start, end, query.query))
