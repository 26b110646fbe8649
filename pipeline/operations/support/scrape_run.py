"""Running the due videos of a scrape through the Ray stage and into shards."""

import time
from collections import Counter
from collections.abc import Container, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from pipeline.errors import ActionmineError
from pipeline.formatting import counted, tally
from pipeline.monitoring.meter import Meter, working
from pipeline.operations.support.session import session
from pipeline.progress import SetProgress
from pipeline.repeating import every
from pipeline.scraping.fetching import Fetcher
from pipeline.scraping.pacing import Pacing
from pipeline.scraping.passes import account_for
from pipeline.scraping.tally import Tally, describe_given_up
from pipeline.sources.ids import Video
from pipeline.stages.resources import (
    Workers,
    downloader_placement,
    plan_inference,
    replan_inference,
)
from pipeline.store.leases import Lease
from pipeline.store.pace import PaceLog
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.store.writer import ShardWriter


@dataclass(frozen=True)
class ScrapeRun:
    store: Store
    space: FeatureSpace
    """The store's, but maybe with the weights under another name."""
    fetcher: Fetcher
    encode: bool
    downloads: int
    videos_per_hour: float | None
    patience: float | None
    shard_seconds: float
    workers: int | None
    precision: str
    nvdec: bool

    def run(self, videos: Sequence[Video], tried_before: Container[str], lease: Lease) -> Tally:
        reporter, cluster = session()
        workers = self._plan(len(videos))
        counts = Tally(tried_before)
        files = [video.source for video in videos if video.is_local]
        cluster.require_visible(self.store.storage, *files[:1], *files[1:][-1:])
        with cluster.running():
            from pipeline.stages.shared import shared_meter, shared_pacer

            work = "Scraping {} with {}." if self.encode else "Downloading {}."
            reporter.say(work.format(counted(len(videos), "video"), workers.describe()))
            started = time.perf_counter()
            with (
                shared_meter(self.store, "scrape") as meter,
                shared_pacer(self.videos_per_hour, self.patience) as pacer,
                reporter.progress("scrape", len(videos), "videos") as set_progress,
                every(1.0, lambda: _show(set_progress, counts, pacer, meter)),
            ):
                with closing(self._rows(videos, counts, pacer, meter)) as rows:
                    self._write(rows, counts, lease, meter)
                _require_finished(len(videos), counts, pacer)
            counts.totals["seconds"] = time.perf_counter() - started
        return counts

    def _rows(
        self, videos: Sequence[Video], counts: Tally, pacer: Pacing, meter: Meter
    ) -> Generator[pa.Table]:
        from pipeline.stages.scrape import ScrapeStage

        fetcher = replace(self.fetcher, pacer=pacer)
        placement = downloader_placement(session().cluster.nodes())
        stage = ScrapeStage(
            fetcher,
            self.space,
            self.downloads,
            self.precision,
            self.nvdec,
            self.encode,
            meter,
            placement,
        )

        def run_pass(part: Sequence[Video], alone: bool) -> Generator[pa.Table]:
            left = len(videos) - counts.outcomes.total()
            return stage.run(part, self._plan(len(part), again=True), alone, left)

        return account_for(videos, run_pass, lambda: _given_up(pacer), self.space.dimension)

    def _write(self, rows: Iterable[pa.Table], counts: Tally, lease: Lease, meter: Meter) -> None:
        meter.plan("write", 1, 0)
        metered = partial(_metered_commit, meter, PaceLog(self.store, self.encode))
        with ShardWriter(
            self.store, lease, max_seconds=self.shard_seconds, around_commit=metered
        ) as writer:
            for row in rows:
                meter.enqueue("write")
                writer.add(row)
                if reason := row["reason"][0].as_py():
                    meter.count_failure(reason)
                if first_of_its_kind := counts.add(row):
                    session().reporter.say(first_of_its_kind)
                if counts.fault:
                    break

    def _plan(self, num_videos: int, again: bool = False) -> Workers:
        nodes = session().cluster.nodes()
        usable = [node if self.encode else node._replace(gpus=0) for node in nodes]
        return (replan_inference if again else plan_inference)(usable, self.workers, num_videos)


@contextmanager
def _metered_commit(meter: Meter, pace: PaceLog, shard: pa.Table) -> Iterator[None]:
    with working(meter, "write") as work:
        yield
        work.shards, work.videos, work.bytes = 1, len(shard), shard.nbytes
        work.video_seconds = sum(shard["duration_seconds"].to_pylist())
    pace.add(shard)


def _require_finished(num_videos: int, counts: Tally, pacer: Pacing) -> None:
    if left := num_videos - counts.outcomes.total():
        causes = [counts.fault] if counts.fault else list(_given_up(pacer).values())
        raise ActionmineError(
            f"Stopped early. {' '.join(causes[:3])}\nThis run: {tally(counts.outcomes)}. "
            f"{counted(left, 'video')} remain for the next one, not marked as failed."
        )


def _given_up(pacer: Pacing) -> dict[str, str]:
    sites = pacer.news().items()
    return {host: describe_given_up(host, news) for host, news in sites if news.given_up}


def _show(set_progress: SetProgress, counts: Tally, pacer: Pacing, meter: Meter) -> None:
    sites = pacer.news()
    meter.note_paused_sites(
        Counter("throttled" if news.trouble.throttled else "network" for news in sites.values())
    )
    pauses = [
        f"{host} {'throttles' if news.trouble.throttled else 'is unreachable'}, "
        + ("given up" if news.given_up else f"next try in {news.pause_seconds:.0f} s")
        for host, news in sites.items()
    ]
    details = filter(None, [tally(counts.failures), *pauses[:2]])
    set_progress(counts.outcomes.total(), ", ".join(details))
