"""VIA 3 (Dutta and Zisserman): a project, or either of its CSV exports."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import Field

from pipeline.annotations.classes import class_name_at
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Action, Annotations
from pipeline.annotations.source import Loose, Seconds, Source, in_order, media_name
from pipeline.annotations.times import parse_seconds
from pipeline.files.text import find_table, parse_json, require_width
from pipeline.messages.errors import ActionmineError, some_of

_SPELLINGS = {
    "files": ["filelist"],
    "values": ["metadata"],
    "start": ["temporalsegmentstart"],
    "end": ["temporalsegmentend"],
    "times": ["temporalcoordinates"],
}


class _Attribute(Loose):
    aname: str
    options: dict[str, str] = Field(default_factory=dict)


class _File(Loose):
    fname: str


class _View(Loose):
    fid_list: list[str]


class _Metadata(Loose):
    vid: str
    z: list[Seconds]
    av: dict[str, str]


class _Project(Loose):
    attribute: dict[str, _Attribute]
    file: dict[str, _File]
    view: dict[str, _View]
    metadata: dict[str, _Metadata]


class _Entry(NamedTuple):
    where: str
    files: list[str]
    times: list[float]
    values: dict[str, str]
    """By the attributes' names."""


def recognizes(source: Source) -> bool:
    if source.json is not None:
        return source.has_keys("attribute", "file", "view", "metadata")
    return re.search(r"file_list.+temporal_", source.text[:1_000_000], re.IGNORECASE) is not None


def read(source: Source, annotations: Annotations) -> None:
    entries = list(_rows(source) if source.json is None else _metadata(source))
    segments = [entry for entry in entries if len(entry.times) == 2]
    names = sorted({name for entry in segments for name in entry.values})
    wanted = source.columns.get("label")
    if wanted and wanted not in names:
        raise ActionmineError(
            f"{source.path} has no attribute {wanted!r}, only {some_of(names, 10)}."
        )
    if wanted:
        segments = [entry for entry in segments if wanted in entry.values]
    for where, files, (start, end), values in segments:
        if len(files) != 1:
            raise ActionmineError(f"{where} is about {len(files)} files, not one.")
        if len(values) > 1 and not wanted:
            raise ActionmineError(
                f"{where} has the attributes {some_of(values)}. --columns label=NAME takes one."
            )
        value = values[wanted] if wanted else next(iter(values.values()), AGNOSTIC_LABEL)
        action = Action(start, end, class_name_at(where, value))
        entry = annotations.add_video(media_name(files[0], where), None)
        annotations.add_action(entry, in_order(action, f"{start:g}", f"{end:g}", where))
    source.say_passed_over(
        len(entries) - len(segments), "record", "without a stretch of time or a class"
    )


def _metadata(source: Source) -> Iterator[_Entry]:
    project = source.parse(_Project, source.json)
    for name, one in project.metadata.items():
        where = f"{source.path}, metadata {name}"
        try:
            files = [project.file[file].fname for file in project.view[one.vid].fid_list]
        except KeyError:
            raise ActionmineError(f"{where} is about a file that the project lacks.") from None
        yield _Entry(where, files, one.z, _named(one.av, project.attribute))


def _rows(source: Source) -> Iterator[_Entry]:
    table = find_table(source.text, source.path, _SPELLINGS, {"files", "values"}.issubset)
    if table is None:
        raise ActionmineError(f"{source.path} lacks VIA's columns file_list and metadata.")
    declared = re.search(r"^# ATTRIBUTE = (\{.*\})", source.text, re.MULTILINE)
    content = parse_json(declared[1], source.path) if declared else {}
    attributes = source.parse(dict[str, _Attribute], content)
    for row in table.rows:
        require_width(row, table.width, source.path)
        where, inside = f"{source.path}, line {row.line}", f"line {row.line}: "
        cell = {role: row.cell(table.columns.get(role)) for role in _SPELLINGS}
        if "times" in table.columns:
            times = source.parse(list[Seconds], parse_json(cell["times"], where), inside)
        else:
            times = [parse_seconds(cell[side], where) for side in ("start", "end")]
        files = source.parse(list[str], parse_json(cell["files"], where), inside)
        values = source.parse(dict[str, Any], parse_json(cell["values"], where), inside)
        yield _Entry(where, files, times, _named(values, attributes))


def _named(values: dict[str, Any], attributes: dict[str, _Attribute]) -> dict[str, str]:
    named = {}
    for key, value in values.items():
        attribute = attributes.get(key) or _Attribute(aname=key)
        if value != "":
            named[attribute.aname] = attribute.options.get(str(value), str(value))
    return named
