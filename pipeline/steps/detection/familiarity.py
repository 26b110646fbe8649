"""Finds the parts of each video that are unlike all that a model has learned from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from localizer.classes.footage import UNFAMILIAR_FACTOR, KnownFootage
from localizer.grid import SnippetGrid
from localizer.metrics.spans import is_within
from localizer.segments import Proposals
from pipeline.messages.errors import some_of
from pipeline.messages.formatting import counted
from pipeline.store.features import VideoFeatures


class Familiarity:
    """Judges a model's findings by their footage. Without known footage, all is familiar."""

    def __init__(self, known: KnownFootage | None, grid: SnippetGrid) -> None:
        self._known, self._grid = known, grid
        self._last: tuple[VideoFeatures, np.ndarray] | None = None

    def spans(self, video: VideoFeatures) -> np.ndarray:
        """Returns the familiar stretches in seconds. Those of the last video are kept."""
        if self._known is None:
            return np.array([[0, video.duration_seconds]])
        last = self._last
        if last is None or last[0] is not video:
            self._last = last = video, self._known.familiar_spans(video.features, self._grid)
        return last[1]

    def covers(self, video: VideoFeatures, found: Proposals) -> np.ndarray:
        """Says for each segment or point whether it lies in familiar footage."""
        if self._known is None:
            return np.ones(len(found), bool)
        return is_within(found.segments, self.spans(video))

    def discounted(
        self, video: VideoFeatures, found: Proposals, is_exempt: np.ndarray | bool = False
    ) -> Proposals:
        """Lowers the scores in unfamiliar footage. The best still come first."""
        if np.all(is_exempt):
            return found
        stays = self.covers(video, found) | is_exempt
        if stays.all():
            return found
        scores = np.where(stays, found.scores, UNFAMILIAR_FACTOR * found.scores)
        return replace(found, scores=scores)[np.argsort(-scores, kind="stable")]


def describe_unfamiliar(videos: Sequence[str]) -> str:
    return (
        f"Footage that is unlike the labeled actions gets no hits, in "
        f"{counted(len(videos), 'video')}: {some_of(videos, 3)}. If your actions are there, label "
        "one such video and run `refresh`."
    )
