"""What a scrape gives back and prints."""

from collections import Counter

from pydantic import Field

from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted, tally
from pipeline.schema.records import Result
from pipeline.scraping.estimate import Estimate
from pipeline.scraping.planning import ScrapePlan
from pipeline.scraping.tally import ADVICE, Tally
from pipeline.store.features import DOWNLOADED, OK
from pipeline.store.ledger import NEW, REMOVED


class ScrapeResult(Result):
    videos: int
    """Distinct videos in the sources, after `exclude` and `limit`."""
    excluded: int = 0
    dry_run: bool = False
    estimate: Estimate | None = None
    """With `dry_run`."""
    already_stored: int = 0
    """With `download_only`, also the kept videos and the local files."""
    failed_before: int = 0
    """Not tried again."""
    removed: int = 0
    encoded: int = 0
    downloaded: int = 0
    """With `download_only`."""
    failed: dict[str, int] = Field(default_factory=dict)
    """By reason."""
    video_seconds: float = 0.0
    frames: int = 0
    """At the store's frame rate, the skipped ones too."""
    encoded_frames: int = 0
    seconds: float = 0.0
    """From the start of the workers to the last shard."""

    def summary(self) -> str:
        videos = counted(self.videos, "video")
        if self.estimate:
            parts = [f"The sources hold {videos}.", self.estimate.describe()]
        elif self.downloaded:
            parts = [f"Downloaded {self.downloaded:,} of {videos} in {self.seconds:.0f} s."]
        elif self.encoded:
            parts = [
                f"Encoded {self.encoded:,} of {videos} in {self.seconds:.0f} s: "
                f"{self.video_seconds:,.0f} s of video, {self.frames / self.seconds:,.0f} frames/s."
            ]
        else:
            parts = [f"{'No new success' if self.failed else 'Nothing to scrape'} among {videos}."]
        others = {
            "Failed": tally(self.failed),
            "In the store already": self.already_stored,
            "Failed before and not retried": self.failed_before,
            "Removed": self.removed,
            "Excluded": self.excluded,
        }
        return " ".join(parts + [f"{what}: {value}." for what, value in others.items() if value])


def result_of(plan: ScrapePlan, counts: Tally) -> ScrapeResult:
    """Raises if nothing succeeded, unless a few failures were all that was left to try."""
    tried = {video.id for video in plan.due}
    skipped = Counter(plan.ledger.state_of(v.id) for v in plan.videos if v.id not in tried)
    stored = sum(skipped.pop(state, 0) for state in (OK, DOWNLOADED, NEW))
    removed = skipped.pop(REMOVED, 0)
    if not counts.successes and not counts.is_routine_beside(stored + removed):
        if not tried:
            raise ActionmineError(
                f"No video succeeded: all failed before ({tally(skipped)}). "
                "--retry REASON tries again."
            )
        reason = next(iter(counts.failures))
        failure = f"{counts.examples[reason]}\n{ADVICE.get(reason, '')}".strip()
        raise ActionmineError(f"No video succeeded: {tally(counts.failures)}. {failure}")
    return ScrapeResult(
        videos=len(plan.videos),
        excluded=plan.excluded,
        already_stored=stored,
        failed_before=skipped.total(),
        removed=removed,
        encoded=counts.outcomes[OK],
        downloaded=counts.outcomes[DOWNLOADED],
        failed=counts.failures,
        **counts.totals,
    )
