"""Counting a scrape's rows, and noticing when the fault lies with the set-up."""

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from pipeline.scraping.pacing import SiteNews
from pipeline.store.features import DOWNLOADED, OK
from pipeline.video.failures import Reason

_MOST_IN_A_ROW = {Reason.SETUP: 3, Reason.CRASHED: 10}
ADVICE: dict[str, str] = {
    Reason.THROTTLED: "Wait an hour, or try --cookies, --proxy or a lower --videos-per-hour.",
    Reason.NETWORK: "Check the connection to the site.",
    Reason.SETUP: "Fix that on the machines that run the workers.",
    Reason.CRASHED: "Check the workers' memory, and Ray's log.",
}


@dataclass
class Tally:
    tried_before: Container[str] = ()
    outcomes: Counter[str] = field(default_factory=Counter)
    totals: dict[str, Any] = field(default_factory=lambda: defaultdict(int))
    examples: dict[str, str] = field(default_factory=dict)
    """The first failure of each reason."""
    fault: str | None = None
    """Why going on would only fail the remaining videos."""
    _in_a_row: Counter[str] = field(default_factory=Counter)
    _first_failures: Counter[str] = field(default_factory=Counter)

    @property
    def successes(self) -> int:
        return self.outcomes[OK] + self.outcomes[DOWNLOADED]

    @property
    def failures(self) -> dict[str, int]:
        counts = self.outcomes.most_common()
        return {reason: count for reason, count in counts if reason not in (OK, DOWNLOADED)}

    def is_routine_beside(self, num_done: int) -> bool:
        """Any list has leftovers and some dead videos, whatever the state of the set-up."""
        first = self._first_failures
        return num_done > 0 and first.total() <= num_done and first.keys().isdisjoint(ADVICE)

    def add(self, table: pa.Table) -> str | None:
        """Describes the row if it is the first failure of its kind."""
        (row,) = table.drop_columns(["features", "thumbnails"]).to_pylist()
        reason = row["reason"]
        self.outcomes[reason or row["status"]] += 1
        self.totals["video_seconds"] += row["duration_seconds"]
        self.totals["frames"] += row["num_frames"]
        self.totals["encoded_frames"] += row["encoded_frames"]
        if not reason:
            self._in_a_row.clear()
            return None
        failure = f"{row['id']} failed ({reason}): {row['message']}"
        if is_first := row["id"] not in self.tried_before:
            self._first_failures[reason] += 1
        # Videos that crashed on earlier runs come in a row by themselves.
        if reason == Reason.SETUP or is_first:
            self._in_a_row[reason] += 1
        if self._in_a_row[reason] == _MOST_IN_A_ROW.get(reason):
            self.fault = f"{self._in_a_row[reason]} videos in a row failed alike. {failure}"
            self.fault += f"\n{ADVICE[reason]}"
        if reason in self.examples:
            return None
        self.examples[reason] = failure
        return failure


def describe_given_up(host: str, news: SiteNews) -> str:
    throttled, message, seconds = news.trouble
    state = "keeps throttling" if throttled else "stays unreachable"
    wait = f" It asks for a pause of {seconds:,.0f} s." if seconds else ""
    advice = ADVICE[Reason.THROTTLED if throttled else Reason.NETWORK]
    return f"{host} {state}: {message}{wait}\n{advice} --patience sets how long a run waits."
