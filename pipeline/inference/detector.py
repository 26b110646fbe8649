"""A stored model on the best device at hand."""

from collections.abc import Sequence
from itertools import islice

from localizer.consensus import propose_by_consensus
from localizer.frozen import freeze
from localizer.inference import candidates_in_seconds, propose
from localizer.segments import Proposals
from pipeline.devices import best_device, computing_in, localizer_dtype
from pipeline.inference.weights import load_localizer
from pipeline.monitoring.meter import Meter, working
from pipeline.store.features import VideoFeatures, read_features
from pipeline.store.labels import label_folder, write_labels
from pipeline.store.models import ModelCard
from pipeline.store.store import Store

_VIDEOS_AT_ONCE = 32


class Detector:
    def __init__(self, store: Store, card: ModelCard, precision: str = "auto") -> None:
        self._store, self._card, self._grid = store, card, store.space.grid
        self._device = best_device()
        self._dtype = localizer_dtype(self._device, precision, card.architecture.width)
        self._model = freeze(load_localizer(store, card).to(self._device), self._dtype)

    def propose(self, video: VideoFeatures, limit: int | None = None) -> Proposals:
        with computing_in(self._dtype, self._device):
            seconds = [video.duration_seconds]
            return propose(self._model, [video.features], self._grid, seconds, limit)[0]

    def candidates(self, video: VideoFeatures) -> Proposals:
        with computing_in(self._dtype, self._device):
            return candidates_in_seconds(self._model, video.features, self._grid)

    def pseudo_label(self, videos: Sequence[VideoFeatures]) -> dict[str, Proposals]:
        # A model of a fixed length cannot be shown other speeds.
        one_speed = self._card.recipe == "paper" or self._card.architecture.resample_to
        ids, features, seconds = zip(*videos, strict=True)
        with computing_in(self._dtype, self._device):
            method = propose if one_speed else propose_by_consensus
            return dict(zip(ids, method(self._model, features, self._grid, seconds), strict=True))

    def label_shard(self, shard: str, meter: Meter | None = None) -> None:
        meter, videos = meter or Meter(), dict[str, Proposals]()
        unlabeled = read_features(self._store, shard)
        while part := list(islice(unlabeled, _VIDEOS_AT_ONCE)):
            with working(meter, "label") as work:
                videos |= self.pseudo_label(part)
                work.videos, work.bytes = len(part), sum(video.features.nbytes for video in part)
                work.video_seconds = sum(video.duration_seconds for video in part)
        with working(meter, "label") as work:
            write_labels(self._store, label_folder(self._card), shard, videos)
            work.shards = 1
