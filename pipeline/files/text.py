"""Reads and writes users' text files: plain text, JSON, and tables as spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.files.suffixes import has_video_suffix
from pipeline.messages.errors import ActionmineError

DELIMITERS = ",;\t| "
CONTROL = re.compile(r"[\x00-\x1f\ud800-\udfff]")
"""This matches control characters, and the lone surrogates that JSON can spell."""
SPREADSHEET_ERROR = re.compile(r"#(?:¿?\w+\?|¡?[A-Z/0]+!|N/A)(?!\w)")
"""This matches errors such as #NAME?, #NOM? and #REF! in any language."""
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_CODE_FENCE = re.compile(r"```\w*\s*")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_HEADER_WITHIN_ROWS = 30
_MOST_COLUMNS = 10_000
_LONGEST_LINE = 1_000_000


class Row(NamedTuple):
    """Holds a table's row and the number of its first line."""

    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Table(NamedTuple):
    """Holds a table's rows, and the index of each column that was recognized."""

    columns: dict[str, int]
    rows: Iterator[Row]
    """They are parsed as they are read, since a list can have millions."""
    width: int
    """This is the number of cells in the header."""
    header_line: int = 0
    header: Sequence[str] = ()
    above: Sequence[Row] = ()
    """These rows stand above the header. They are a title, or entries that sorting has moved."""


def read_text(path: Path, most_characters: int | None = None) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(most_characters)
    except UnicodeDecodeError as error:
        raise ActionmineError(f"{path} {_why_no_text(path, error.object)}") from None
    except OSError as error:
        raise ActionmineError(f"{path}: {error.strerror}") from None


def _why_no_text(path: Path, content: bytes) -> str:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS or content.startswith(b"\xd0\xcf\x11\xe0"):
        return 'is a workbook. Open it, and save its sheet as "CSV UTF-8".'
    if content.startswith((b"PK\x03\x04", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"7z\xbc")):
        return "is compressed. Unpack it. If it is a workbook, end its name in .xlsx."
    if has_video_suffix(path.name):
        return "is a video, where a file of text is needed."
    if b"\0" in content and not content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "is no file of text. Export a table as CSV from the program that wrote it."
    return "is not UTF-8 text. Save it as UTF-8."


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, where: Path | str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        content = dict(pairs)
        if len(content) < len(pairs):
            for key, value in pairs:
                if value is not content[key] and value != content[key]:
                    raise ActionmineError(f"{where} has two values for the key {key!r:.80}.")
        return content

    if not text or text.isspace():
        raise ActionmineError(f"{where} is empty.")
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise ActionmineError(f"{where} is not valid JSON: {error}") from None


def lines_of(text: str) -> Iterator[str]:
    """Yields the lines with their ends, and without the BOMs that joining files leaves inside.

    The fences around text that was copied from a Markdown page become empty lines.
    """
    lines = (line[0].removeprefix("\ufeff") for line in re.finditer(r".*\n|.+", text))
    return ("\n" if _CODE_FENCE.fullmatch(line) else line for line in lines)


def split_rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    """Yields the rows that hold anything, without their trailing empty cells."""
    # An open quote swallows every later row, and so it swallows this mark too.
    end = "\ud800"
    reader = csv.reader(chain(lines_of(text), [end]), delimiter=delimiter, skipinitialspace=True)
    line = 1
    with suppress(csv.Error):
        for raw in reader:
            if raw and raw[-1].endswith(end):
                if raw == [end]:
                    return
                break
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    raise ActionmineError(f"{path}, line {line}: a quote is not closed, or a cell is far too long.")


def first_rows(text: str, delimiter: str, limit: int) -> list[Row]:
    """Returns the first rows that parse, for trying a separator that may be the wrong one."""
    rows: list[Row] = []
    with suppress(ActionmineError):
        for row in islice(split_rows(text, delimiter, Path()), limit):
            if len(row.cells) > _MOST_COLUMNS:
                break
            rows.append(row)
    return rows


def plain_name(name: str) -> str:
    """Returns a column's name in lower case, without punctuation and what stands in brackets."""
    # `#NAME?` is not the column `name`.
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|^#\w+\?$|[\W_]", "", name.lower())


def find_columns(names: Iterable[str], spellings: Mapping[str, Collection[str]]) -> dict[str, int]:
    """Returns each column's index. `spellings` has its names, best first, as plain names."""
    plain = [plain_name(name) for name in names]
    columns = {}
    for column, known in spellings.items():
        present = [name for name in known if name in plain]
        if present:
            columns[column] = plain.index(present[0])
    return columns


def find_table(
    text: str,
    path: Path,
    spellings: Mapping[str, Collection[str]],
    is_header: Callable[[set[str]], bool],
) -> Table | None:
    """Finds the header and its rows, whatever the separator and whatever stands above it."""
    _refuse_long_lines(text, path)
    candidates = []
    for delimiter in DELIMITERS:
        for row in first_rows(text, delimiter, _HEADER_WITHIN_ROWS):
            columns = find_columns(row.cells, spellings)
            # A title is words between spaces too, so there every word must be a column's name.
            is_title = delimiter == " " and len(columns) < len(row.cells)
            if is_header(set(columns)) and not is_title:
                # A note above the header, such as `Source,my crawl`, names fewer columns, and the
                # wrong separator leaves the right one in the cells.
                separators_left = len(re.findall(r"[,;\t|]", "".join(row.cells)))
                fit = delimiter != " ", len(columns), len(row.cells), -separators_left
                candidates.append((fit, delimiter, row, columns))
    if not candidates:
        return None
    _, delimiter, header, columns = max(candidates, key=lambda candidate: candidate[0])
    rows = split_rows(text, delimiter, path)
    below = (row for row in rows if row.line > header.line and row.cells != header.cells)
    first = first_rows(text, delimiter, _HEADER_WITHIN_ROWS)
    above = [row for row in first if row.line < header.line]
    return Table(columns, below, len(header.cells), header.line, header.cells, above)


def _refuse_long_lines(text: str, path: Path) -> None:
    found = re.search(rf"^.{{{_LONGEST_LINE + 1}}}", text, re.MULTILINE)
    if found:
        line = text.count("\n", 0, found.start()) + 1
        raise ActionmineError(
            f"{path}, line {line} has over {_LONGEST_LINE:,} characters, so it is no table's row."
        )


def require_width(row: Row, width: int, path: Path | str) -> None:
    if len(row.cells) > width:
        raise ActionmineError(
            f"{path}, line {row.line} has {len(row.cells)} cells, but the table has {width} "
            "columns. Put quotes around a cell that holds the separator."
        )


def as_spreadsheet_text(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        writer.writerow(as_spreadsheet_text(v) if isinstance(v, str) else v for v in row)
    # Without the mark, Excel takes text that is not ASCII for another encoding.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def from_spreadsheet_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
