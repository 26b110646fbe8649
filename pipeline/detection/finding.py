"""A video's detections: the candidates of a model or of a file, named if there are classes."""

from dataclasses import dataclass

import numpy as np

from localizer.classes.naming import Classifier, best_of_each_class
from localizer.decoding.nms import Suppression
from pipeline.annotations.results import Detection, as_detections
from pipeline.baselines.proposals import ProposalFile
from pipeline.messages.errors import ActionmineError
from pipeline.schema.settings import Count, Score, Settings
from pipeline.store.features import VideoFeatures
from pipeline.store.models import ModelCard
from pipeline.store.store import Store


class DetectionSettings(Settings):
    title = "Detections"

    max_detections: Count | None = None
    """For each video. Default: the model's cap, which grows with the length."""
    min_score: Score = 0.0
    """Leave out detections that score less."""
    candidates: bool = False
    """Give all of the model's candidates, unnamed and before Soft-NMS."""


@dataclass
class Finder:
    store: Store
    card: ModelCard | None
    given: ProposalFile | None
    names: list[str]
    classifier: Classifier | None
    settings: DetectionSettings
    precision: str

    def __post_init__(self) -> None:
        if self.given and not self.classifier:
            raise ActionmineError("--proposals needs classes. `evaluate` scores them as they are.")
        if self.card and not self.given:
            from pipeline.detection.detector import Detector

            self._detector = Detector(self.store, self.card, self.precision)

    def find(self, video: VideoFeatures) -> list[Detection]:
        if self.classifier:
            found = self._named(video, self.classifier)
        elif self.settings.candidates:
            candidates = self._detector.candidates(video)
            # Rounding could change which of two nearly equal ones Soft-NMS takes first.
            found = as_detections(candidates[np.argsort(-candidates.scores)], rounded=False)
        else:
            found = as_detections(self._detector.propose(video, self.settings.max_detections))
        return [detection for detection in found if detection["score"] >= self.settings.min_score]

    def _named(self, video: VideoFeatures, classifier: Classifier) -> list[Detection]:
        candidates = (self.given or self._detector).candidates(video)
        named = classifier.name(candidates, video.features, self.store.space.grid)
        suppression = self.card.suppression if self.card else Suppression()
        fixed_length = self.card.architecture.resample_to if self.card else None
        length, limit = fixed_length or len(video.features), self.settings.max_detections
        kept, classes = best_of_each_class(
            named, length, video.duration_seconds, suppression, limit
        )
        return as_detections(kept, [self.names[index] for index in classes])
