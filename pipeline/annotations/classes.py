"""Class names: their words, when two are the same, and files that list them."""

import re
from functools import cache
from pathlib import Path
from unicodedata import normalize

from pipeline.errors import ActionmineError
from pipeline.textfiles import find_table, read_text

_SPELLINGS = {
    "name": [
        *("name", "classname", "labelname", "label", "labels", "class", "classes"),
        *("action", "actions", "category"),
    ]
}


def words_of(name: str) -> str:
    """`CleanAndJerk` and `clean_and_jerk` are both `clean and jerk`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_", " ", name)
    return " ".join(spaced.lower().split())


@cache
def class_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", normalize("NFKC", name).casefold())


def read_class_list(path: Path) -> list[str]:
    """A name a line, which may follow its number, or the column of names in a table."""
    text = read_text(path)
    if table := find_table(text, _SPELLINGS, bool):
        column = table.columns["name"]
        names = [",".join(r.cells) if table.width == 1 else r.cell(column) for r in table.rows]
    else:
        names = [line.strip(' \t,;"') for line in text.splitlines() if not line.startswith("#")]
        names = list(filter(None, names))
        numbered = [re.fullmatch(r'"?\d+"?[\s,;|]+"?(.+)', name) for name in names]
        if all(numbered):
            names = [found[1] for found in numbered if found]
    if not any(names):
        raise ActionmineError(f"{path} names no classes.")
    return list(filter(None, names))
