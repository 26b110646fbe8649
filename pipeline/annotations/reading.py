"""Reading annotations as they are published: JSON, a table, or THUMOS14's text files."""

import re
from itertools import dropwhile
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from pipeline.annotations.classes import ClassName, class_name_at
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Action, Annotations
from pipeline.files.text import (
    CONTROL,
    SPREADSHEET_ERROR,
    Row,
    Table,
    find_table,
    first_rows,
    read_json,
    read_text,
    require_width,
    split_rows,
)
from pipeline.messages.errors import ActionmineError, first_problem

Seconds = Annotated[float, Field(allow_inf_nan=False)]

_SPELLINGS = {
    "video": [
        *("video", "videoid", "videoname", "youtubeid", "filename", "file", "vid", "path", "id"),
    ],
    "start": ["start", "starttime", "startseconds", "startsec", "starts", "tstart", "timestart"],
    "end": ["end", "endtime", "endseconds", "endsec", "ends", "tend", "timeend", "stop"],
    "label": ["label", "labelname", "class", "classname", "action", "category"],
    "subset": ["subset", "split", "set"],
}
_COLUMNS_WITHOUT_HEADER = ["video", "start", "end", "label", "subset"]
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*s?")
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
        _add_table(annotations, find_annotation_table(path) or _table_without_header(path))
    if not annotations.videos:
        raise ActionmineError(f"{path} annotates no videos.")
    return annotations


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def find_annotation_table(path: Path) -> Table | None:
    return find_table(read_text(path), path, _SPELLINGS, {"video", "start", "end"}.issubset)


def video_in(row: Row, table: Table, source: Path | str) -> str:
    require_width(row, table.width, source)
    video = row.cell(table.columns["video"])
    if not video or SPREADSHEET_ERROR.match(video) or CONTROL.search(video):
        raise ActionmineError(f"{source}, line {row.line}: {video!r:.80} is not a video's id.")
    return video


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
        for action in listed.annotations or []:
            if has_labels and not action.label:
                raise ActionmineError(
                    f"{annotations.source}: a segment of {video!r} has no label, though others do."
                )
            annotations.add_action(entry, Action(*action.segment, action.label or AGNOSTIC_LABEL))


def _table_without_header(path: Path) -> Table:
    """Columns in the order video, start, end, label, subset, if the first row fits that."""
    text = read_text(path)
    for delimiter in "\t;|, ":
        # A title is too narrow to be a segment.
        first = next((row for row in first_rows(text, delimiter, 30) if len(row.cells) > 2), None)
        if first and all(map(_TIME.fullmatch, first.cells[1:3])):
            names = _COLUMNS_WITHOUT_HEADER[: len(first.cells)]
            return Table(
                {name: index for index, name in enumerate(names)},
                dropwhile(_is_title, split_rows(text, delimiter, path)),
                len(names),
            )
    raise ActionmineError(
        f"{path} has no header that names the columns video, start and end. Annotations are such "
        "a table with times in seconds, a .json file like ActivityNet's, or THUMOS14's folder."
    )


def _is_title(row: Row) -> bool:
    """A lone word is a video without actions."""
    return len(row.cells) == 1 and (" " in row.cells[0] or row.cells[0].startswith("sep="))


def _add_table(annotations: Annotations, table: Table) -> None:
    marked_times: dict[str, int] = {}
    for row in table.rows:
        where = f"{annotations.source}, line {row.line}"
        video = video_in(row, table, annotations.source)
        start, end, label, subset = (
            row.cell(table.columns.get(column)) for column in _COLUMNS_WITHOUT_HEADER[1:]
        )
        if "subset" in table.columns and not subset:
            raise ActionmineError(f"{where} names no subset.")
        entry = annotations.add_video(video, subset or None)
        # A row with nothing but its video marks one without any action.
        if start or end or label:
            if "label" in table.columns and not label:
                raise ActionmineError(f"{where} has no label.")
            label = class_name_at(where, label) if label else AGNOSTIC_LABEL
            annotations.add_action(entry, _action(start, end, label, where))
            marked_times |= {time: row.line for time in (start, end) if not time.isdecimal()}
    _check_thousands(annotations.source, marked_times)


def _check_thousands(source: str, lines_of_times: dict[str, int]) -> None:
    """`1,200` is 1.2 only beside other decimal commas, and `1.200` only without any."""
    commas = [time for time in lines_of_times if "," in time]
    points = [time for time in lines_of_times if "." in time]
    for times in (commas, points) if commas else ():
        if times and all(re.fullmatch(r"[1-9]\d?[.,]\d{3}", time) for time in times):
            raise ActionmineError(
                f"{source}, line {lines_of_times[times[0]]}: {times[0]!r} could mark decimals or "
                "thousands. Write times with a decimal point and no other separator."
            )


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
            annotations.add_action(entry, _action(cells[1], cells[2], name[1], where))


def _action(start: str, end: str, label: str, where: str) -> Action:
    action = Action(_seconds(start, where), _seconds(end, where), label)
    if action.end < action.start:
        raise ActionmineError(f"{where}: the segment ends at {end}, before its start at {start}.")
    return action


def _seconds(text: str, where: str) -> float:
    found = _TIME.fullmatch(text)
    if not found:
        raise ActionmineError(f"{where}: {text!r:.40} is not a time, such as 1275.5 or 21:15.5.")
    hours, minutes, seconds = found.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
