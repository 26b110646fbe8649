"""Runs a model on the best device at hand."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from localizer.classes import batched as batched_naming
from localizer.classes.naming import Classifier, SegmentPooling, kept_inside
from localizer.decoding import batched
from localizer.decoding.candidates import Scan, scan
from localizer.decoding.nms import cap_for_length
from localizer.decoding.proposers.single_pass import proposals_from
from localizer.decoding.suppressing import device_for, placed
from localizer.metrics.spans import is_within
from localizer.model.frozen import freeze
from localizer.segments import Proposals
from localizer.settings import load_part
from pipeline.hardware.devices import (
    best_device,
    computing_in,
    localizer_dtype,
    on_threads,
    takes_fast_paths,
    usable_threads,
)
from pipeline.steps.detection.familiarity import Familiarity
from pipeline.store.features import VideoFeatures
from pipeline.store.stored_model import Model

if TYPE_CHECKING:
    from pipeline.steps.detection.timeline import TimelineReader


class Detector:
    """Holds a model that is ready for inference, and turns features into proposals."""

    def __init__(self, model: Model, precision: str = "auto", any_footage: bool = False) -> None:
        """With `any_footage`, it does not ask whether a video is like those it has learned from."""
        card = model.card
        self.familiarity = Familiarity(None if any_footage else model.footage, card.space.grid)
        self._source, self._card, self._grid = model, card, card.space.grid
        self._device = best_device()
        self._dtype = localizer_dtype(self._device, precision, card.architecture.width)
        self._model = freeze(model.localizer().to(self._device), self._dtype)
        self._model.decodes_on_device = takes_fast_paths(self._device, precision)

    @cached_property
    def timeline(self) -> "TimelineReader | None":
        """It is loaded only when it is asked for, which labeling never does."""
        if self._source.timeline is None:
            return None
        from pipeline.steps.detection.timeline import TimelineReader

        return TimelineReader(self._source)

    def scan(self, videos: Sequence[VideoFeatures]) -> list[Scan]:
        features, weight = [v.features for v in videos], self._card.suppression.repetition_weight
        with self._computing():
            return scan(self._model, features, self._grid, weight)

    def proposals(
        self, videos: Sequence[VideoFeatures], scans: Sequence[Scan], limit: int | None = None
    ) -> list[Proposals]:
        seconds = [video.duration_seconds for video in videos]
        found = proposals_from(self._model, scans, seconds, self._card.suppression, limit)
        return list(map(self.familiarity.discounted, videos, found))

    def propose(self, video: VideoFeatures) -> Proposals:
        return self.proposals([video], self.scan([video]))[0]

    def names_together(self, candidates: Sequence[Proposals], classifier: Classifier) -> bool:
        """Says whether `name` is the quicker way for these videos."""
        is_plain = classifier.pooling is SegmentPooling
        return is_plain and device_for(self._model, candidates) is not None

    def name(
        self,
        videos: Sequence[VideoFeatures],
        candidates: Sequence[Proposals],
        classifier: Classifier,
        limit: int | None,
    ) -> list[Proposals]:
        """Names candidates, given in seconds, on the device, with Soft-NMS within each class."""
        settings, fixed_length = self._card.suppression, self._card.architecture.resample_to
        features = placed(self._model, [video.features for video in videos])
        named = batched_naming.name(classifier, candidates, features, self._grid)
        lengths = [fixed_length or len(own) for own in features]
        limits = [limit or cap_for_length(settings.max_proposals, own) for own in lengths]
        kept = batched.best_of_each_class(named, limits, settings.nms_sigma, self._device)
        return [
            kept_inside(own, indices, scores, video.duration_seconds)
            for own, (indices, scores), video in zip(named, kept, videos, strict=True)
        ]

    def pseudo_label(
        self, videos: Sequence[VideoFeatures], familiar: Sequence[np.ndarray] | None = None
    ) -> dict[str, Proposals]:
        """Leaves out unfamiliar footage. A caller may have found the familiar spans beforehand."""
        card = self._card
        familiar = familiar or [self.familiarity.spans(video) for video in videos]
        spans = {video.id: own for video, own in zip(videos, familiar, strict=True) if len(own)}
        if not spans:
            return {}
        name = (
            card.training.recipe.proposer_for(card.architecture) if card.training else "single_pass"
        )
        proposer = load_part("decoding.proposers", name)
        ids, features, seconds, _ = zip(*(one for one in videos if one.id in spans), strict=True)
        with self._computing():
            found = proposer.propose(self._model, features, self._grid, seconds, card.suppression)
        return {
            video: own[is_within(own.segments, spans[video])]
            for video, own in zip(ids, found, strict=True)
        }

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with on_threads(usable_threads()), computing_in(self._dtype, self._device):
            yield
