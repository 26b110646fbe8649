"""Running the due videos of a scrape through the Ray stage and into shards."""

import time
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from pipeline.errors import ActionmineError
from pipeline.operations.session import session
from pipeline.reporting import SetProgress, counted, every, tally
from pipeline.scraping.fetching import Fetcher
from pipeline.scraping.pacing import Pacing
from pipeline.scraping.passes import account_for
from pipeline.scraping.tally import Tally, describe_given_up
from pipeline.sources.ids import Video
from pipeline.stages.resources import Workers, plan_inference, replan_inference
from pipeline.store.leases import Lease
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

    def run(self, videos: Sequence[Video], tried_before: Container[str], lease: Lease) -> Tally:
        reporter, cluster = session()
        workers = self._plan(len(videos))
        counts = Tally(tried_before)
        files = [video.source for video in videos if video.is_local]
        cluster.require_visible(self.store.storage, *files[:1], *files[1:][-1:])
        with cluster.running():
            from pipeline.stages.pacer import shared_pacer
            from pipeline.stages.scrape import ScrapeStage

            work = "Scraping {} with {}." if self.encode else "Downloading {}."
            reporter.say(work.format(counted(len(videos), "video"), workers.describe()))
            started = time.perf_counter()
            with (
                shared_pacer(self.videos_per_hour, self.patience) as pacer,
                reporter.progress("scrape", len(videos), "videos") as set_progress,
                every(1.0, lambda: _show(set_progress, counts, pacer)),
                ShardWriter(self.store, lease, max_seconds=self.shard_seconds) as writer,
            ):
                fetcher = replace(self.fetcher, pacer=pacer)
                stage = ScrapeStage(
                    fetcher, self.space, self.downloads, self.precision, self.encode
                )
                rows = account_for(
                    videos,
                    lambda part, alone: stage.run(part, self._plan(len(part), again=True), alone),
                    lambda: _given_up(pacer),
                    self.space.dimension,
                )
                with closing(rows):
                    for row in rows:
                        writer.add(row)
                        if first_of_its_kind := counts.add(row):
                            reporter.say(first_of_its_kind)
                        if counts.fault:
                            break
                causes = [counts.fault] if counts.fault else list(_given_up(pacer).values())
            counts.totals["seconds"] = time.perf_counter() - started
        if left := len(videos) - counts.outcomes.total():
            raise ActionmineError(
                f"Stopped early. {' '.join(causes[:3])}\nThis run: {tally(counts.outcomes)}. "
                f"{counted(left, 'video')} remain for the next one, not marked as failed."
            )
        return counts

    def _plan(self, num_videos: int, again: bool = False) -> Workers:
        nodes = session().cluster.nodes()
        usable = [node if self.encode else node._replace(gpus=0) for node in nodes]
        return (replan_inference if again else plan_inference)(usable, self.workers, num_videos)


def _given_up(pacer: Pacing) -> dict[str, str]:
    sites = pacer.news().items()
    return {host: describe_given_up(host, news) for host, news in sites if news.given_up}


def _show(set_progress: SetProgress, counts: Tally, pacer: Pacing) -> None:
    pauses = [
        f"{host} {'throttles' if news.trouble.throttled else 'is unreachable'}, "
        + ("given up" if news.given_up else f"next try in {news.pause_seconds:.0f} s")
        for host, news in pacer.news().items()
    ]
    details = filter(None, [tally(counts.failures), *pauses[:2]])
    set_progress(counts.outcomes.total(), ", ".join(details))
