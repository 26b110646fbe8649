"""Finds a video's detections among the candidates of a model or of a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from localizer.classes.naming import best_of_each_class, fuse
from localizer.decoding.nms import Suppression
from localizer.grid import SnippetGrid
from localizer.segments import Proposals, joined
from localizer.timeline.summary import FOR_DETECTIONS
from pipeline.annotations.results_json import as_detections
from pipeline.messages.errors import ActionmineError
from pipeline.schema.segment import Segment
from pipeline.schema.settings import Count, Score, Settings, Share
from pipeline.steps.detection.familiarity import Familiarity
from pipeline.steps.detection.naming import Namers
from pipeline.steps.detection.proposal_file import ProposalFile
from pipeline.store.features import VideoFeatures
from pipeline.store.stored_model import Model

if TYPE_CHECKING:
    from pipeline.steps.detection.detector import Detector
    from pipeline.steps.detection.timeline import TimelineReader


class DetectionSettings(Settings):
    """Says which detections are kept."""

    title = "Detections"

    max_detections: Count | None = None
    """For each video. Default: the model's cap, which grows with the length."""
    min_score: Score = 0.0
    """Leave out detections that score less."""
    cutoff: Score | None = None
    """The lowest score of a timeline's hit, or else the lowest actionness of a hit. Default: the
    best on held-out labels."""
    target_precision: Share | None = None
    """Keep only hits that are right at least this often, such as 0.8, by held-out labels. Each
    class gets its own threshold."""
    agnostic: bool = False
    """Do not name the actions with the classes that the model's refresh was given."""
    candidates: bool = False
    """Give all of the model's candidates, unnamed and before Soft-NMS."""


@dataclass
class Finder:
    """Takes candidates from a model or a file, and names them if there are classes."""

    grid: SnippetGrid
    model: Model | None
    given: ProposalFile | None
    namers: Namers | None
    settings: DetectionSettings
    precision: str
    detector: "Detector | None" = None
    """The model's detector, if it is loaded already."""
    any_footage: bool = False
    """If true, the model is trusted on footage that is unlike all it has learned from."""

    def __post_init__(self) -> None:
        if self.given and not self.namers:
            raise ActionmineError("--proposals needs classes. `evaluate` scores them as they are.")
        self.card = self.model.card if self.model else None
        if self.model and not self.given:
            from pipeline.steps.detection.detector import Detector

            self.detector = self.detector or Detector(self.model, self.precision, self.any_footage)
        self.familiarity = (
            self.detector.familiarity if self.detector else Familiarity(None, self.grid)
        )

    @property
    def timeline(self) -> "TimelineReader | None":
        """The model's timeline, unless none of the wanted classes is one that it has learned."""
        by_text_alone = self.namers is not None and self.namers.is_learned is None
        if self.given or self.settings.candidates or by_text_alone or not self.detector:
            return None
        return self.detector.timeline

    def is_by_text(self, found: Proposals) -> np.ndarray:
        """Says which are named by their text, which knows more footage than the labels show."""
        if self.namers is None or self.namers.is_learned is None:
            return np.full(len(found), self.namers is not None)
        return ~self.namers.is_learned[found.classes]

    def find(self, video: VideoFeatures) -> tuple[list[Segment], Proposals]:
        """Returns all detections, and the class-agnostic proposals that they come from."""
        segments = self.segments(video)
        if self.namers:
            (found,) = self.named([video], [segments])
        elif self.settings.candidates:
            # Rounding could change which of two nearly equal ones Soft-NMS takes first.
            found = as_detections(segments[np.argsort(-segments.scores)], rounded=False)
        elif self.timeline:
            points = self.familiarity.discounted(video, self._points(video))
            found = as_detections(self._best(self.unnamed(video, segments), points))
        else:
            found = as_detections(segments)
        return [one for one in found if one.score >= self.settings.min_score], segments

    def segments(self, video: VideoFeatures) -> Proposals:
        if self.given:
            return self.given.candidates(video)
        assert self.detector, "there is a model or a file"
        (scan,) = self.detector.scan([video])
        if self.namers or self.settings.candidates or self.timeline:
            return scan.in_seconds()
        return self.detector.proposals([video], [scan], self.settings.max_detections)[0]

    def unnamed(self, video: VideoFeatures, candidates: Proposals) -> Proposals:
        """Returns the proposals that the localizer and the timeline make together."""
        from localizer.decoding.candidates import Scan

        assert self.detector
        assert self.timeline
        own = self.timeline.as_candidates(video, None)
        together = joined([self.timeline.rescored(video, candidates, FOR_DETECTIONS), own])
        on_grid = Proposals(self.grid.to_positions(together.segments), together.scores)
        scan = Scan(on_grid, self.grid, len(video.features))
        return self.detector.proposals([video], [scan], self.settings.max_detections)[0]

    def named(
        self, videos: Sequence[VideoFeatures], candidates: Sequence[Proposals]
    ) -> list[list[Segment]]:
        """Returns each video's detections, from its candidates in seconds."""
        namers, limit = self.namers, self.settings.max_detections
        assert namers, "only a finder with classes names"
        detector = None if self.timeline else self.detector
        if detector and detector.names_together(candidates, namers.classifier):
            found = detector.name(videos, candidates, namers.classifier, limit)
        else:
            found = [self._named(*pair, namers) for pair in zip(videos, candidates, strict=True)]
        found = [
            self.familiarity.discounted(video, own, self.is_by_text(own))
            for video, own in zip(videos, found, strict=True)
        ]
        return [as_detections(own, namers.names) for own in found]

    def _named(self, video: VideoFeatures, candidates: Proposals, namers: Namers) -> Proposals:
        if self.timeline:
            rescored = self.timeline.rescored(video, candidates, FOR_DETECTIONS)
            named = self.timeline.name(video, rescored, namers, namers.classifier)
            own = self.timeline.as_candidates(video, namers)
            scores = fuse(own.scores, np.ones(len(own)), namers.classifier.fusion)
            named = joined([named, replace(own, scores=scores)])
        else:
            named = namers.classifier.name(candidates, video.features, self.grid)
        suppression = self.card.suppression if self.card else Suppression()
        fixed_length = self.card.architecture.resample_to if self.card else None
        length, limit = fixed_length or len(video.features), self.settings.max_detections
        kept = best_of_each_class(named, length, video.duration_seconds, suppression, limit)
        return self._best(kept, self._points(video)) if self.timeline else kept

    def _points(self, video: VideoFeatures) -> Proposals:
        assert self.timeline
        events = self.timeline.events(video, self.namers)
        return events[np.diff(events.segments)[:, 0] == 0]

    def _best(self, segments: Proposals, points: Proposals) -> Proposals:
        found = joined([segments, points])
        return found[np.argsort(-found.scores, kind="stable")][: self.settings.max_detections]
