"""Annotations in a table, with a header or in a fixed order of columns."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, dropwhile
from pathlib import Path

from pipeline.annotations import times
from pipeline.annotations.classes import class_key, class_name_at
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Action, Annotations
from pipeline.annotations.export import Export
from pipeline.annotations.source import Source, checked_id, in_order
from pipeline.annotations.times import TIME, TimeColumn
from pipeline.files.text import (
    Row,
    Table,
    as_csv,
    find_table,
    first_rows,
    from_spreadsheet_text,
    plain_name,
    read_text,
    require_width,
    split_rows,
)
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.progress import say

_SPELLINGS = {
    "video": [
        *("video", "videoid", "videoname", "youtubeid", "filename", "file", "vid", "path", "id"),
    ],
    **times.SPELLINGS,
    "label": ["label", "labelname", "class", "classname", "action", "category"],
    "subset": ["subset", "split", "set"],
    "fps": ["fps", "framerate"],
}
ROLES = list(_SPELLINGS)
_COLUMNS_WITHOUT_HEADER = ["video", "start", "end", "label", "subset"]
_NUMBER = re.compile(r"[-+]?\d+(?:\.0)?")


def find_annotation_table(path: Path, columns: Mapping[str, str] | None = None) -> Table | None:
    """`columns` gives some roles the titles that the table has for them."""
    columns = columns or {}
    named = {role: [plain_name(title)] for role, title in columns.items()}
    taken = {plain_name(title) for title in columns.values()}
    usual = {role: [n for n in names if n not in taken] for role, names in _SPELLINGS.items()}
    needed = {"video", "start", "end", *columns}
    table = find_table(read_text(path), path, usual | named, needed.issubset)
    if table is None:
        return None
    # Titles can differ only in their units.
    exact = {r: table.header.index(title) for r, title in columns.items() if title in table.header}
    table = table._replace(columns=table.columns | exact)
    if "label" not in table.columns and "narration_id" in table.header and "verb" in table.header:
        say(f"{path}: the classes are EPIC-KITCHENS' verbs. --columns label=noun takes the nouns.")
        table.columns["label"] = table.header.index("verb")
    # Sorting a sheet moves its header in among the rows.
    start, end = table.columns["start"], table.columns["end"]
    segments = [
        row
        for row in table.above
        if TIME.fullmatch(row.cell(start)) and TIME.fullmatch(row.cell(end))
    ]
    return table._replace(rows=chain(segments, table.rows))


def video_in(row: Row, table: Table, source: Path | str) -> str:
    require_width(row, table.width, source)
    video = from_spreadsheet_text(row.cell(table.columns["video"]))
    return checked_id(video, f"{source}, line {row.line}")


def recognizes(source: Source) -> bool:
    return True


def read(source: Source, annotations: Annotations) -> None:
    path = source.path
    table = find_annotation_table(path, source.columns)
    if table:
        start, end = (
            times.named_time_column(table.header, table.columns[side], str(path))
            if side in source.columns
            else times.choose_time_column(table.header, side, str(path))
            for side in times.SPELLINGS
        )
        rows = list(table.rows)
        if "label" not in source.columns:
            _check_labels(table, rows, path)
        _add_rows(source, annotations, table._replace(rows=iter(rows)), start, end)
        return
    if source.columns:
        raise ActionmineError(
            f"{path} has no header with all of {', '.join(map(repr, source.columns.values()))} "
            f"and with columns for the video, the start and the end. It begins: "
            f"{source.text.lstrip().partition(chr(10))[0]!r:.200}"
        )
    no_header = f"{path} has no header that names the columns video, start and end."
    table = _table_without_header(path)
    if table is None:
        raise ActionmineError(
            f"{no_header} If it has other names for them, give those: "
            "--columns video=NAME,start=NAME,end=NAME,label=NAME."
        )
    reading = f"{', '.join(table.columns)}, with times in seconds"
    try:
        _add_rows(source, annotations, table, TimeColumn(1), TimeColumn(2))
    except ActionmineError as error:
        raise ActionmineError(f"{no_header} It cannot be read as {reading}: {error}") from None
    say(f"{path} has no header, so its columns are read as {reading}.")


def _table_without_header(path: Path) -> Table | None:
    """Columns in the order video, start, end, label, subset, if the first row fits that."""
    text = read_text(path)
    for delimiter in "\t;|, ":
        # A title is too narrow to be a segment.
        first = next((row for row in first_rows(text, delimiter, 30) if len(row.cells) > 2), None)
        if first and all(map(TIME.fullmatch, first.cells[1:3])):
            # Other tools write further times there, or a box.
            third_time = ":" in first.cell(3) and TIME.fullmatch(first.cell(3))
            if third_time or len(first.cells) > len(_COLUMNS_WITHOUT_HEADER):
                return None
            names = _COLUMNS_WITHOUT_HEADER[: len(first.cells)]
            return Table(
                {name: index for index, name in enumerate(names)},
                dropwhile(_is_title, split_rows(text, delimiter, path)),
                len(names),
            )
    return None


def _is_title(row: Row) -> bool:
    """A lone word is a video without actions."""
    return len(row.cells) == 1 and (" " in row.cells[0] or row.cells[0].startswith("sep="))


def _check_labels(table: Table, rows: list[Row], path: Path) -> None:
    """Says which column gives the classes, where that is not plain."""
    chosen = table.columns.get("label")
    unused = {i: name for i, name in enumerate(table.header) if i not in table.columns.values()}
    if chosen is None:
        if any(unused.values()):
            say(
                f"{path} has no column `label`, so its segments have no classes. These columns "
                f"are not used: {some_of(list(filter(None, unused.values())))}. "
                "--columns label=NAME takes the classes from one."
            )
        return
    title = table.header[chosen]
    for index, name in unused.items():
        if plain_name(name) not in _SPELLINGS["label"]:
            continue
        pairs = {(row.cell(chosen), class_key(row.cell(index))) for row in rows if row.cell(chosen)}
        labels, others = {label for label, _ in pairs}, {other for _, other in pairs}
        if all(map(_NUMBER.fullmatch, labels)) and not len(pairs) == len(labels) == len(others):
            raise ActionmineError(
                f"{path} is ambiguous: both {title!r} and {name!r} could give the classes, and "
                f"the numbers in {title!r} ({some_of(sorted(labels), 3)}) do not go with "
                f"{name!r}. If they mark wrong clips, delete those rows. "
                f"--columns label={name} chooses a column."
            )
        say(f"{path}: the classes are those of the column {title!r}, not of {name!r}.")


def _add_rows(
    source: Source, annotations: Annotations, table: Table, start: TimeColumn, end: TimeColumn
) -> None:
    marked_times: dict[str, int] = {}
    for row in table.rows:
        where = f"{source.path}, line {row.line}"
        video = video_in(row, table, source.path)
        label, subset = row.cell(table.columns.get("label")), row.cell(table.columns.get("subset"))
        if "subset" in table.columns and not subset:
            raise ActionmineError(f"{where} names no subset.")
        entry = annotations.add_video(video, subset or None)
        first, last = row.cell(start.place), row.cell(end.place)
        # A row with nothing but its video marks one without any action.
        if not (first or last or label):
            continue
        if "label" in table.columns and not label:
            raise ActionmineError(f"{where} has no label.")
        label = class_name_at(where, from_spreadsheet_text(label)) if label else AGNOSTIC_LABEL
        fps = _rate_in(row.cell(table.columns.get("fps"))) or source.fps
        action = Action(start.seconds(first, where, fps), end.seconds(last, where, fps), label)
        annotations.add_action(entry, in_order(action, first, last, where))
        marked_times |= {time: row.line for time in (first, last) if not time.isdecimal()}
    times.check_thousands(str(source.path), marked_times, start.unit_seconds)


def _rate_in(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if re.fullmatch(r"\d{1,6}([.,]\d+)?", cell) else None


def write(export: Export) -> bytes:
    videos = export.annotations.videos
    width = 5 if export.annotations.subset_names else 4
    rows: list[list[object]] = []
    for video, entry in videos.items():
        actions: Sequence[Sequence[object]] = entry.marked or [("", "", "")]
        rows += [[video, *action, entry.subset or ""][:width] for action in actions]
    return as_csv(_COLUMNS_WITHOUT_HEADER[:width], rows)
