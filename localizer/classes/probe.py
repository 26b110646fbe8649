"""Scores classes that were learned from examples, on one scale with names given as text."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from localizer.arrays import Array, beside, library_of, log_total
from localizer.classes.naming import Classifier, unit_length

_LEAST_SCALE, _SCALE_PER_LOG_CLASSES = 8.0, 2.6


def probe_scale(num_classes: int) -> float:
    """Returns the factor from cosines to logits. It grows, so that many rivals drown no class."""
    return max(_LEAST_SCALE, _SCALE_PER_LOG_CLASSES * math.log(num_classes))


class Spread(NamedTuple):
    """Describes how pooled segments vary, by their mean and their principal components."""

    mean: np.ndarray  # (D,)
    directions: np.ndarray  # (R, D) the main ones, of unit length
    variances: np.ndarray  # (R,)
    rest: float
    """This is the variance in each of the other directions."""
    floor: float
    """Whitening adds this to every variance, since few segments overstate the differences."""

    def scaled(self, centred: Array) -> Array:
        """Divides each direction by its deviation, and scales the result to unit length."""
        shrunk = np.sqrt((self.rest + self.floor) / (self.variances + self.floor)) - 1
        directions = beside(centred, self.directions)
        along = centred @ directions.T * beside(centred, shrunk)
        return unit_length(centred + along @ directions)

    def whitened(self, pooled: Array) -> Array:
        return self.scaled(pooled - beside(pooled, self.mean))

    def deviation_along(self, vectors: np.ndarray) -> float:
        """Returns the mean deviation of a segment's cosine to these unit vectors."""
        shares = np.mean((vectors @ self.directions.T) ** 2, axis=0)
        return float(np.sqrt(shares @ self.variances + max(0, 1 - shares.sum()) * self.rest))


@dataclass(frozen=True)
class Probe:
    """Is a linear classifier of a segment's whitened mean feature."""

    weights: np.ndarray  # (C, D) over whitened features
    means: np.ndarray  # (C, D) of each class's examples
    spread: Spread
    video_weight: float
    texts: np.ndarray | None = None  # (C, D)
    """These are the names' vectors, if they fit the examples."""

    def of_first(self, count: int) -> "Probe":
        """Returns the probe of its first classes alone."""
        texts = None if self.texts is None else self.texts[:count]
        return replace(self, weights=self.weights[:count], means=self.means[:count], texts=texts)

    def log_probabilities(self, pooled: Array) -> Array:
        weights = beside(pooled, self.weights)
        logits = probe_scale(len(weights)) * self.spread.whitened(pooled) @ weights.T
        return logits - log_total(logits)[:, None]

    def classifier(
        self, wanted: list[int] | None = None, new: Classifier | None = None
    ) -> Classifier:
        """Returns a classifier of its own classes, then the `new` ones. Unwanted ones are
        rivals."""
        new = new or Classifier(self.means[:0])
        count = len(self.weights) + len(new.vectors)
        wanted = list(range(count)) if wanted is None else wanted
        return _Learned(
            new.vectors,
            new.logit_scale,
            video_weight=self.video_weight,
            probe=self,
            wanted=wanted,
            rivals=sorted(set(range(count)).difference(wanted)),
        )


@dataclass(frozen=True, kw_only=True)
class _Learned(Classifier):
    """Joins the learned classes with new names, whose vectors are its `vectors`.

    A cosine to a text is on another scale than one to an example. So the learned classes enter the
    texts' softmax as one, and then divide their share by the probe.
    """

    probe: Probe
    wanted: list[int]
    rivals: list[int]

    @property
    def num_classes(self) -> int:
        return len(self.wanted)

    def logits(self, pooled: Array) -> Array:
        logits, library = self.probe.log_probabilities(pooled), library_of(pooled)
        if len(self.vectors):
            new = super().logits(pooled)
            level = self._level(pooled, library.exp(logits), new.argmax(axis=1))
            logits = library.concatenate([logits + level[:, None], new], axis=1)
        return logits[:, self.wanted + self.rivals]

    def _level(self, pooled: Array, belonging: Array, best: Array) -> Array:
        """Returns the logit that the learned classes share among the new names."""
        probe, scale = self.probe, self.logit_scale
        if probe.texts is not None:
            # So a new name gets just the probability that text alone would give it.
            return log_total(scale * pooled @ beside(pooled, probe.texts).T)
        # The best new name must fit a segment clearly better than it fits the like examples.
        like_examples = belonging @ beside(pooled, probe.means)
        expected = (like_examples * beside(pooled, self.directions)[best]).sum(axis=1)
        return scale * (expected + probe.spread.deviation_along(self.directions))
