"""A stored model on the best device at hand."""

from localizer.consensus import propose_by_consensus
from localizer.inference import detect_actions, propose
from localizer.naming import Classifier
from localizer.segments import Detections, Proposals
from pipeline.devices import best_device, computing_in, localizer_dtype
from pipeline.inference.weights import load_localizer
from pipeline.monitoring.meter import Meter, working
from pipeline.store.features import VideoFeatures, read_features
from pipeline.store.labels import label_folder, write_labels
from pipeline.store.models import ModelCard
from pipeline.store.store import Store


class Detector:
    def __init__(self, store: Store, card: ModelCard, precision: str = "auto") -> None:
        self._store, self._card, self._grid = store, card, store.space.grid
        self._device = best_device()
        self._dtype = localizer_dtype(self._device, precision, card.architecture.width)
        self._model = load_localizer(store, card).to(self._device)

    def propose(self, video: VideoFeatures, limit: int | None = None) -> Proposals:
        with computing_in(self._dtype, self._device):
            return propose(self._model, video.features, self._grid, video.duration_seconds, limit)

    def detect(
        self, video: VideoFeatures, classifier: Classifier, limit: int | None = None
    ) -> Detections:
        with computing_in(self._dtype, self._device):
            return detect_actions(
                self._model, video.features, self._grid, video.duration_seconds, classifier, limit
            )

    def pseudo_label(self, video: VideoFeatures) -> Proposals:
        # A model of a fixed length cannot be shown other speeds.
        if self._card.recipe == "paper" or self._card.architecture.resample_to:
            return self.propose(video)
        with computing_in(self._dtype, self._device):
            return propose_by_consensus(
                self._model, video.features, self._grid, video.duration_seconds
            )

    def label_shard(self, shard: str, meter: Meter | None = None) -> None:
        meter, videos = meter or Meter(), {}
        for video in read_features(self._store, shard):
            with working(meter, "label") as work:
                videos[video.id] = self.pseudo_label(video)
                work.videos, work.bytes = 1, video.features.nbytes
                work.video_seconds = video.duration_seconds
        with working(meter, "label") as work:
            write_labels(self._store, label_folder(self._card), shard, videos)
            work.shards = 1
