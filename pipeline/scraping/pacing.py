"""When the next download from a site may start. One pacer serves the whole cluster."""

import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

PATIENCE_SECONDS = 2 * 3600.0
# A site that refuses almost from the start wants cookies or another address; waiting is no use.
EARLY_PATIENCE_SECONDS = 60.0
_EARLY_VIDEOS = 20
# Fewer unreachable videos in a row may be dead links.
_OUTAGE_VIDEOS = 20
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2.0, 900.0
_SHORTEST_SLOWED_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.1, 300.0
_PROBE_SECONDS = 30.0
_RECOVERY = 0.97
_LONGEST_SLEEP_SECONDS = 1.0


class Turn(NamedTuple):
    wait_seconds: float
    """0 if the download may start. Otherwise ask again."""
    pauses: int
    """How often the site has been paused, which tells later whether an outcome is news."""


class Trouble(NamedTuple):
    throttled: bool
    """Otherwise the site was unreachable."""
    message: str
    retry_after_seconds: float = 0.0


class SiteNews(NamedTuple):
    trouble: Trouble
    pause_seconds: float
    given_up: bool


@dataclass
class _Site:
    gap: float = 0.0
    usual_gap: float = 0.0
    last_start: float | None = None
    paused_until: float = 0.0
    pauses: int = 0
    pauses_in_a_row: int = 0
    troubled_since: float = 0.0
    answers: int = 0
    unreachable_in_a_row: int = 0
    probing: bool = False
    """After a pause, one download finds out whether the trouble is over."""
    trouble: Trouble | None = None
    given_up: bool = False


class Pacer:
    """Throttling pauses a site and halves its rate; each answer then raises the rate a little."""

    def __init__(
        self,
        videos_per_hour: float | None = None,
        patience_seconds: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._least_gap = 3600 / videos_per_hour if videos_per_hour else 0.0
        self._patience, self._clock = patience_seconds, clock
        self._sites: dict[str, _Site] = defaultdict(_Site)

    def ask(self, host: str) -> Turn | None:
        """None if the run has given up on the site."""
        site, now = self._sites[host], self._clock()
        if site.given_up:
            return None
        if site.last_start is not None:
            gap = max(site.gap, self._least_gap, _PROBE_SECONDS if site.probing else 0)
            due = max(site.paused_until, site.last_start + gap)
            if due > now:
                return Turn(due - now, site.pauses)
            if not site.pauses_in_a_row:
                site.usual_gap += (now - site.last_start - site.usual_gap) / 8
        site.last_start, site.probing = now, bool(site.pauses_in_a_row)
        return Turn(0.0, site.pauses)

    def report(self, host: str, turn: Turn, trouble: Trouble | None) -> bool:
        """Says whether the site is paused, so that the video deserves another try."""
        site = self._sites[host]
        is_news = turn.pauses == site.pauses
        if trouble is None:
            site.answers += 1
            if is_news:
                site.pauses_in_a_row = site.unreachable_in_a_row = 0
                site.gap, site.probing = site.gap * _RECOVERY, False
            return False
        if not trouble.throttled:
            site.unreachable_in_a_row += 1
            if site.unreachable_in_a_row < _OUTAGE_VIDEOS:
                return False
        if is_news:
            self._pause(site, trouble)
        site.paused_until = max(site.paused_until, self._clock() + trouble.retry_after_seconds)
        return True

    def news(self) -> dict[str, SiteNews]:
        """Of the sites that are paused or given up."""
        return {
            host: SiteNews(site.trouble, max(0, site.paused_until - self._clock()), site.given_up)
            for host, site in self._sites.items()
            if site.trouble and (site.pauses_in_a_row or site.given_up)
        }

    def _pause(self, site: _Site, trouble: Trouble) -> None:
        now = self._clock()
        if not site.pauses_in_a_row:
            site.troubled_since = now
            if trouble.throttled:
                slower = 2 * max(site.gap, site.usual_gap, _SHORTEST_SLOWED_GAP_SECONDS)
                site.gap = min(slower, _LONGEST_GAP_SECONDS)
        patience = longest_wait = PATIENCE_SECONDS if self._patience is None else self._patience
        if self._patience is None and site.answers < _EARLY_VIDEOS:
            patience = EARLY_PATIENCE_SECONDS
        left = site.troubled_since + patience - now
        site.given_up |= left <= 0 or trouble.retry_after_seconds > longest_wait
        pause = _FIRST_PAUSE_SECONDS * 2 ** min(site.pauses_in_a_row, 16)
        site.paused_until = max(site.paused_until, now + min(pause, _LONGEST_PAUSE_SECONDS, left))
        site.pauses += 1
        site.pauses_in_a_row += 1
        site.trouble, site.probing = trouble, False


def wait_for_turn(pacer: Pacer, host: str) -> Turn | None:
    while True:
        turn = pacer.ask(host)
        if turn is None or not turn.wait_seconds:
            return turn
        # Uneven, so that no download always comes second.
        time.sleep(min(turn.wait_seconds, _LONGEST_SLEEP_SECONDS) * random.uniform(1, 1.1))
