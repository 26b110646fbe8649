"""Guesses the first segments from the classes alone, where no video is labeled."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from localizer.classes.adaptation import adapted
from localizer.classes.evidence import first_guesses
from localizer.classes.naming import Classifier, SegmentPooling
from localizer.decoding.shortlist import distinct
from pipeline.loop.classes import GivenClasses
from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.steps.detection.text_classifier import refuse_numbered_names, warn_of_alike
from pipeline.steps.training.selection import Labeled, fixed_sample
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store

_LEAST_GUESS_SCORE = 0.15
# Stage 1 learns from a sample that fits into the driver's memory. Stage 2 takes the whole pool.
_MOST_VIDEOS, _MOST_VALUES = 2000, 2**29


class _GuessedVideo(NamedTuple):
    segments: np.ndarray
    """They may overlap, since several guesses at an action teach its ends better than one does."""
    actions: np.ndarray
    """The mean feature of each distinct action."""


class Guesses:
    """Stands in for the labels of stage 1. Features are read only when the guesses are needed."""

    def __init__(
        self, store: Store, ledger: Ledger, pool: list[str], classes: GivenClasses
    ) -> None:
        if not classes.vectors:
            refuse_numbered_names(classes.names)
        if not pool:
            raise ActionmineError(
                "There is no video to learn from: none is encoded that is not held out."
            )
        self._store, self._ledger, self._pool, self.classes = store, ledger, pool, classes
        self.most_videos = min(_MOST_VIDEOS, len(pool))

    def as_labels(self, selection: Labeled) -> Labeled:
        """Returns the selection with the guessed segments in place of labeled ones."""
        segments = {video: own.segments for video, own in self._videos.items()}
        return selection._replace(segments=segments)

    def adapted_classes(self) -> Classifier:
        """Returns the classes' vectors, moved towards the guessed actions that they win."""
        return adapted(self.classes.classifier, [own.actions for own in self._videos.values()])

    @cached_property
    def _videos(self) -> dict[str, _GuessedVideo]:
        """The sampled videos in which some stretch stands out."""
        store, ledger, classes = self._store, self._ledger, self.classes
        sample = fixed_sample(self._pool, _MOST_VIDEOS)
        sizes = np.cumsum([ledger.stored[video].num_snippets for video in sample])
        fitting = int(np.searchsorted(sizes * store.space.dimension, _MOST_VALUES))
        sample = sample[: max(1, fitting)]
        videos = sorted(ledger.stream_features(store, sample), key=lambda video: video.id)
        warn_of_alike(classes.names, classes.classifier.vectors, are_texts=not classes.vectors)
        grid, guesses = store.space.grid, {}
        found = first_guesses([video.features for video in videos], grid, classes.classifier)
        for video, proposals in zip(videos, found, strict=True):
            sure = proposals[proposals.scores >= _LEAST_GUESS_SCORE] if proposals else None
            if sure:
                segments = sure.segments.clip(0, video.duration_seconds).round(3)
                actions = SegmentPooling(video.features, grid)(segments[distinct(sure)])
                guesses[video.id] = _GuessedVideo(segments, actions)
        if not guesses:
            raise ActionmineError(
                "No stretch of any video stands out for these classes, so there is nothing to "
                "learn from. `actionmine search` shows what a name finds."
            )
        total = sum(len(own.actions) for own in guesses.values())
        where = f"{len(guesses):,} of {counted(len(videos), 'video')}"
        say(f"The classes point to {counted(total, 'segment')} in {where}.")
        return guesses
