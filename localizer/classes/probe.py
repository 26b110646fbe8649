"""Classes that are learned from examples, and how they share one scale with names given as text."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localizer.classes.naming import Classifier, unit_length

_LEAST_SCALE, _SCALE_PER_LOG_CLASSES = 8.0, 2.6


def probe_scale(num_classes: int) -> float:
    """From cosines to logits. It grows, so that many rivals leave a right class its share."""
    return max(_LEAST_SCALE, _SCALE_PER_LOG_CLASSES * math.log(num_classes))


class Spread(NamedTuple):
    """How segments vary."""

    mean: np.ndarray  # (D,)
    directions: np.ndarray  # (R, D) the main ones, of unit length
    variances: np.ndarray  # (R,)
    rest: float
    """The variance in each other direction."""
    floor: float
    """Added to every variance in whitening, since few segments overstate the differences."""

    def scaled(self, centred: np.ndarray) -> np.ndarray:
        """Each direction divided by its deviation, and the whole to unit length."""
        shrunk = np.sqrt((self.rest + self.floor) / (self.variances + self.floor)) - 1
        return unit_length(centred + (centred @ self.directions.T * shrunk) @ self.directions)

    def whitened(self, pooled: np.ndarray) -> np.ndarray:
        return self.scaled(pooled - self.mean)

    def deviation_along(self, vectors: np.ndarray) -> float:
        """Of the cosine to these unit vectors, on average."""
        shares = np.mean((vectors @ self.directions.T) ** 2, axis=0)
        return float(np.sqrt(shares @ self.variances + max(0, 1 - shares.sum()) * self.rest))


@dataclass(frozen=True)
class Probe:
    weights: np.ndarray  # (C, D) over whitened features
    means: np.ndarray  # (C, D) of each class's examples
    spread: Spread
    video_weight: float
    texts: np.ndarray | None = None  # (C, D)
    """The names' vectors, if they fit the examples."""

    def log_probabilities(self, pooled: np.ndarray) -> np.ndarray:
        logits = probe_scale(len(self.weights)) * self.spread.whitened(pooled) @ self.weights.T
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def classifier(
        self, wanted: list[int] | None = None, new: Classifier | None = None
    ) -> Classifier:
        """The `new` classes are numbered after its own. Those that are not `wanted` are rivals."""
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
    """Its `vectors` are those of the new names.

    A cosine to a text is on another scale than one to an example. So the learned classes enter the
    texts' softmax as one, and then divide their share by the probe.
    """

    probe: Probe
    wanted: list[int]
    rivals: list[int]

    @property
    def num_classes(self) -> int:
        return len(self.wanted)

    def logits(self, pooled: np.ndarray) -> np.ndarray:
        logits = self.probe.log_probabilities(pooled)
        if len(self.vectors):
            new = super().logits(pooled)
            level = self._level(pooled, np.exp(logits), new.argmax(axis=1))
            logits = np.concatenate([logits + level[:, None], new], axis=1)
        return logits[:, self.wanted + self.rivals]

    def _level(self, pooled: np.ndarray, belonging: np.ndarray, best: np.ndarray) -> np.ndarray:
        """The learned classes' common logit among the new names."""
        probe, scale = self.probe, self.logit_scale
        if probe.texts is not None:
            # So a new name gets just the probability that text alone would give it.
            return np.logaddexp.reduce(scale * pooled @ probe.texts.T, axis=1)
        # The best new name must fit a segment clearly better than it fits the like examples.
        expected = np.sum(belonging @ probe.means * self.directions[best], axis=1)
        return scale * (expected + probe.spread.deviation_along(self.directions))
