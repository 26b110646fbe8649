"""Lists of videos: Kinetics' CSV, a table with ids and URLs, or one id or URL a line."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pipeline.errors import ActionmineError
from pipeline.sources.ids import Video, has_video_suffix, is_web_url, web_video
from pipeline.textfiles import DELIMITERS, Row, Table, find_table, read_text, split_rows

_SPELLINGS = {
    "id": ["id", "videoid"],
    "source": [
        *("url", "videourl", "link", "youtubeurl", "youtubeid", "ytid"),
        *("source", "path", "file", "filename", "video"),
    ],
}
_SAMPLE_ROWS = 200
_CONTROL = re.compile(r"[\x00-\x1f]")


def read_list(path: Path) -> list[Video]:
    """Each row's whole video. Kinetics' start and end columns are ignored on purpose."""
    return _read_rows(path, lambda entry: web_video(entry) or _listed_file(entry, path))


def read_ids(path: Path) -> list[str]:
    """The ids in a list whose videos need not be reachable, so any word will do for one."""

    def any_video(entry: str) -> Video | None:
        is_id = entry and not entry.startswith("#NAME")
        return web_video(entry) or (Video(entry, entry) if is_id else None)

    return [video.id for video in _read_rows(path, any_video)]


def _read_rows(path: Path, video_of: Callable[[str], Video | None]) -> list[Video]:
    text = "\n".join("" if _is_comment(line) else line for line in read_text(path).split("\n"))
    table = find_table(text, _SPELLINGS, bool) or _table_without_header(text, path)
    id_column = table.columns.get("id")
    source_column = table.columns.get("source", id_column)
    videos = []
    for row in table.rows:
        # Alone on its line, a URL may hold the separator.
        entry = ",".join(row.cells) if table.width == 1 else row.cell(source_column)
        video = video_of(entry)
        if video is None:
            raise ActionmineError(f"{path}, line {row.line}: {_fault(entry)}")
        own_id = row.cell(id_column)
        if own_id.startswith("#NAME") or _CONTROL.search(own_id):
            raise ActionmineError(f"{path}, line {row.line}: {_fault(own_id)}")
        is_only_an_address = own_id == entry and "/" in own_id
        videos.append(video._replace(id=own_id) if own_id and not is_only_an_address else video)
    return videos


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not line.startswith("#NAME")


def _fault(entry: str) -> str:
    if entry.startswith("#NAME"):
        return "a spreadsheet took an id that starts with '-' for a formula and saved #NAME?."
    if _CONTROL.search(entry):
        return f"{entry!r:.80} holds a control character."
    if not entry:
        return "the row names no video."
    return f"{entry!r:.80} is not a YouTube id, an http(s) URL or an existing video file."


def _listed_file(entry: str, list_path: Path) -> Video | None:
    file = list_path.parent / entry
    if has_video_suffix(entry) and file.is_file():
        return Video(file.stem, str(file.absolute()))
    return None


def _table_without_header(text: str, path: Path) -> Table:
    def names_video(cell: str) -> bool:
        return bool(web_video(cell)) or has_video_suffix(cell)

    rows = _split_evenly(text)
    # Words above the first video are a title. A single word could be a mistyped id.
    while len(rows) > 1 and " " in rows[0].cells[0] and not any(map(names_video, rows[0].cells)):
        rows.pop(0)
    width = max((len(row.cells) for row in rows), default=1)
    if width == 1:
        return Table({"source": 0}, rows, 1)

    def evidence(column: int) -> tuple[int, int, int]:
        cells = [row.cell(column) for row in rows[:_SAMPLE_ROWS]]
        # A label can have 11 letters too, but it is a plain word.
        plain_words = sum(cell.isalpha() and cell[1:].islower() for cell in cells)
        return sum(map(is_web_url, cells)), sum(map(names_video, cells)), -plain_words

    source, runner_up = sorted(range(width), key=evidence, reverse=True)[:2]
    columns = {"source": source}
    ambiguous = evidence(source) == evidence(runner_up)
    if width == 2 and any(is_web_url(row.cell(source)) for row in rows):
        others = [row.cell(runner_up) for row in rows]
        if all(other in row.cell(source) for other, row in zip(others, rows, strict=True)):
            columns["id"] = runner_up
        else:
            ambiguous |= len(set(others)) == len(others)
    if ambiguous:
        raise ActionmineError(
            f"{path} has several columns and it is not clear what they hold. Add a header row that "
            "names them, such as `id,url` or `label,youtube_id`."
        )
    return Table(columns, rows, width)


def _split_evenly(text: str) -> list[Row]:
    """Rows by the separator that most lines have, or else whole lines."""
    for delimiter in DELIMITERS:
        sample = split_rows(text, delimiter, _SAMPLE_ROWS)
        has_columns = Counter(len(row.cells) > 1 for row in sample)
        if has_columns[True] > has_columns[False]:
            return split_rows(text, delimiter)
    # A spreadsheet pads a single column with separators and may quote it.
    lines = (line.strip(f'{DELIMITERS}"\r') for line in text.split("\n"))
    return [Row(number, [line]) for number, line in enumerate(lines, 1) if line]
