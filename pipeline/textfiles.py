"""Users' text files: plain, JSON, and tables as spreadsheets save them."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import ActionmineError

DELIMITERS = ",;\t| "
_HEADER_WITHIN_ROWS = 30


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Table(NamedTuple):
    columns: dict[str, int]
    rows: list[Row]
    width: int
    """How many cells the header has."""


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ActionmineError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ActionmineError(f"{path} is not valid JSON: {error}") from None


def check_writable(path: Path) -> None:
    """For an output that takes long to compute."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ActionmineError(f"Cannot write a file at {path}.")


def write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def split_rows(text: str, delimiter: str, limit: int | None = None) -> list[Row]:
    """The rows that hold anything, each with its line number and without trailing empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for raw in islice((raw for raw in reader if "".join(raw).strip()), limit):
            cells = [cell.strip() for cell in raw]
            while not cells[-1]:
                cells.pop()
            rows.append(Row(reader.line_num, cells))
    except csv.Error as error:
        raise ActionmineError(f"Line {reader.line_num} is not a row of a table: {error}") from None
    return rows


def find_table(
    text: str, spellings: Mapping[str, Collection[str]], is_header: Callable[[set[str]], bool]
) -> Table | None:
    """The rows under the header, whatever the separator and whatever stands above it.

    `spellings` gives each column's names, best first, in lower case and without punctuation.
    """
    for delimiter in DELIMITERS:
        for index, row in enumerate(split_rows(text, delimiter, _HEADER_WITHIN_ROWS)):
            names = [re.sub(r"\(.*?\)|[^a-z0-9]", "", cell.lower()) for cell in row.cells]
            columns = {
                column: names.index(found)
                for column, known in spellings.items()
                if (found := next((name for name in known if name in names), None))
            }
            # A title is words between spaces too, so there every word must be a column's name.
            is_title = delimiter == " " and len(columns) < len(names)
            if is_header(set(columns)) and not is_title:
                below = split_rows(text, delimiter)[index + 1 :]
                rows = [other for other in below if other.cells != row.cells]
                return Table(columns, rows, len(names))
    return None
