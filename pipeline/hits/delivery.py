"""From found moments to what the user gets: links, clips and files."""

from collections.abc import Sequence

from pipeline.files.paths import check_writable
from pipeline.hits.clips import check_clips_folder, cut_clips
from pipeline.hits.listing import Hit, link_to
from pipeline.schema.settings import File, Settings
from pipeline.sources.ids import Video
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store


class Delivery(Settings):
    title = "Results"

    output: File | None = None
    """A .csv, .parquet, .srt or .vtt file for the ranked list, or for detect .eaf or .boris. Any
    other suffix gets ActivityNet's results JSON, with every detection."""
    clips: File | None = None
    """A folder for a clip of each hit, from local or kept videos."""

    def check(self) -> None:
        if self.output:
            check_writable(self.output)
        if self.clips:
            check_clips_folder(self.clips)

    def complete(
        self, hits: Sequence[Hit], store: Store | None, ledger: Ledger, new: Sequence[Video] = ()
    ) -> list[Hit]:
        """With links and clips. `new` are videos from outside the store."""
        videos = {video.id: video for video in new}
        for video in {hit.video for hit in hits} - videos.keys():
            stored = ledger.stored[video]
            copy = f"{store.storage.location}/{stored.kept}" if store and stored.kept else None
            videos[video] = Video(video, stored.source, copy)
        linked = [
            hit.model_copy(update={"link": link_to(videos[hit.video], *hit.segment)})
            for hit in hits
        ]
        return cut_clips(linked, videos, self.clips) if self.clips else linked
