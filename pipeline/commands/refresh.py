"""`refresh`: the whole loop, doing only what is not done yet."""

from pipeline.commands.calling import command
from pipeline.loop.refreshing import Refresh
from pipeline.loop.result import RefreshResult
from pipeline.loop.settings import LoopSettings, WantedClasses
from pipeline.schema.settings import CountOrPercentage, Location, Locations
from pipeline.scraping.planning import ScrapeSettings
from pipeline.workers.engine import Computing


@command
def refresh(
    *,
    store: Location,
    videos: Locations | None = None,
    min_new: CountOrPercentage = "5%",
    dry_run: bool = False,
    wanted: WantedClasses,
    settings: LoopSettings,
    scraping: ScrapeSettings,
    computing: Computing,
) -> RefreshResult:
    """Scrape, train stage 1, label, train stage 2, and make the best model current.

    It learns from --annotations, or with no labels at all from --classes.

    Args:
        store: A folder or an s3:// prefix. It is made if there is none.
        videos: Sources to scrape first, labeled and unlabeled alike.
        min_new: Train stage 2 again only once this many videos are new, or this share of the pool.
        dry_run: Only print the plan: each step, why it is due, and its size.
    """
    loop = Refresh(store, videos, min_new, settings, wanted, scraping, computing)
    return loop.preview() if dry_run else loop.run()
