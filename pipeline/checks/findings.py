"""What a check finds."""

from typing import Literal

from pipeline.schema.records import Record

Level = Literal["ok", "warning", "problem"]


class Finding(Record):
    check: str
    level: Level
    """A problem would stop a scrape. A warning would slow it, or fail some videos."""
    found: str
    fix: str = ""
    nodes: tuple[str, ...] = ()
    """Where it was found. Empty for the machine that runs the command."""

    def describe(self) -> str:
        where = f" On {', '.join(self.nodes)}." if self.nodes else ""
        return f"{self.found}{where} {self.fix}".strip()
