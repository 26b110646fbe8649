"""BORIS's tables: aggregated events, with a start and a stop a row, and tabular ones, with one."""

import re

from pipeline.annotations.classes import class_key, class_name_at
from pipeline.annotations.dataset import Action, Annotations
from pipeline.annotations.source import Source, in_order, media_name
from pipeline.annotations.times import parse_seconds
from pipeline.files.text import Table, find_table, plain_name, require_width
from pipeline.messages.errors import ActionmineError

_SPELLINGS = {
    "media": ["mediafilename", "mediafile", "mediafilepath"],
    "behavior": ["behavior"],
    "kind": ["status", "behaviortype"],
    "start": ["start"],
    "stop": ["stop"],
    "time": ["time"],
    "observation": ["observationid"],
    "subject": ["subject"],
    "offset": ["timeoffset"],
    "players": ["source"],
}
_NO_MEDIA = ("", "NA", "Not found")


def recognizes(source: Source) -> bool:
    return not source.columns and _find(source) is not None


def _find(source: Source) -> Table | None:
    def is_header(found: set[str]) -> bool:
        has_times = "time" in found or {"start", "stop"} <= found
        return has_times and {"media", "behavior", "kind"} <= found

    if "behavior" not in source.text[:100_000].lower():
        return None
    return find_table(source.text, source.path, _SPELLINGS, is_header)


def read(source: Source, annotations: Annotations) -> None:
    table = _find(source)
    assert table
    modifiers = [
        i for i, title in enumerate(table.header) if plain_name(title).startswith("modifier")
    ]
    # Older versions write the offset above the table.
    offset_above = next(
        (r.cell(1) for r in table.above if plain_name(r.cell(0)) == "timeoffset"), ""
    )
    started: dict[tuple[str, ...], tuple[float, str]] = {}
    media_of: dict[str, str] = {}
    points = without_video = 0
    for row in table.rows:
        require_width(row, table.width, source.path)
        where = f"{source.path}, line {row.line}"
        cell = {role: row.cell(table.columns.get(role)) for role in _SPELLINGS}
        if cell["media"] in _NO_MEDIA:
            without_video += 1
            continue
        _require_one_video(
            cell, media_of.setdefault(cell["observation"], cell["media"]), table, where
        )
        entry = annotations.add_video(media_name(cell["media"], where), None)
        offset = parse_seconds(cell["offset"] or offset_above or "0", where)
        kind, label = cell["kind"].upper(), class_name_at(where, cell["behavior"])
        key = cell["observation"], cell["subject"], class_key(label), *map(row.cell, modifiers)
        if kind == "POINT":
            points += 1
        elif kind == "START" and key not in started:
            started[key] = parse_seconds(cell["time"], where), where
        elif kind == "STATE" or (kind == "STOP" and key in started):
            start = started.pop(key)[0] if kind == "STOP" else parse_seconds(cell["start"], where)
            end = parse_seconds(cell["time" if kind == "STOP" else "stop"], where)
            action = Action(round(start - offset, 6), round(end - offset, 6), label)
            annotations.add_action(entry, in_order(action, f"{start:g}", f"{end:g}", where))
        elif kind in ("START", "STOP"):
            state = "has not stopped" if kind == "START" else "has not started"
            raise ActionmineError(f"{where}: a {kind} of {label!r}, which {state}.")
        else:
            raise ActionmineError(f"{where}: {kind!r:.40} is none of START, STOP, STATE and POINT.")
    for (_, _, label, *_), (_, where) in started.items():
        raise ActionmineError(f"{where}: {label!r} starts and never stops.")
    source.say_passed_over(points, "point event", "without a length")
    source.say_passed_over(without_video, "event", "without a video")


def _require_one_video(cell: dict[str, str], first: str, table: Table, where: str) -> None:
    first_player = re.split(r"\|?\s*player #2", cell["players"])[0]
    above = [row for row in table.above if row.cell(0) == "Player #1"]
    if cell["media"] != first or ";" in first_player.strip("; |") or len(above) > 1:
        raise ActionmineError(
            f"{where}: the observation has several videos, and its times run through all of them. "
            "Give the project's .boris file, which has their lengths."
        )
