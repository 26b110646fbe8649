"""Learns from held-out hits how often a score is right, and which scores reach a precision."""

from typing import NamedTuple

import numpy as np

NEVER = 2.0
"""This is the threshold of a class that cannot reach the precision."""
# A class may depart from the others' calibration by about this much, in logits.
_CLASS_DEVIATION, _SHARED_DEVIATION = 0.7, 2.0
# A class with fewer hits is taken to score as all classes together do.
_LEAST_OWN_HITS = 30
# A video's hits are often right or wrong together, so one lucky video must not vouch for a class.
_INDEPENDENT_HITS_A_VIDEO = 4
_NEWTON_STEPS = 12
# Scores keep their order, however little they seem to say.
_LEAST_SLOPE = 0.1


class Bins(NamedTuple):
    """Counts held-out hits by their class and score."""

    classes: np.ndarray  # (N,)
    scores: np.ndarray  # (N,)
    hits: np.ndarray  # (N,)
    right: np.ndarray  # (N,)


class Curve(NamedTuple):
    """Turns scores into probabilities of being right, by a line on their logits."""

    slope: float
    bias: float

    @classmethod
    def fitted(cls, bins: Bins) -> "Curve":
        logits = _logits(bins.scores)
        slope, _, _ = _fitted_curve(logits, bins._replace(classes=np.zeros(len(logits), int)), 1)
        slope = max(slope, _LEAST_SLOPE)
        # The bias makes the expected number of right hits the observed one, with a half added.
        biases = np.linspace(-8, 8, 1601)
        expected = _chances(slope * logits + biases[:, None]) @ bins.hits / bins.hits.sum()
        observed = (bins.right.sum() + 0.5) / (bins.hits.sum() + 1)
        return cls(float(slope), float(biases[np.abs(expected - observed).argmin()]))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return _chances(self.slope * _logits(scores, 1e-6) + self.bias)


def thresholds_for(target: float, bins: Bins, num_classes: int, videos: int) -> np.ndarray:
    """Returns the `(C,)` thresholds from which the expected precision is `target` or more.

    One logistic curve maps scores to probabilities, and each class shifts it as far as its own hits
    justify. The margin is half a standard error of the hits that are kept.
    """
    thresholds = np.full(num_classes, NEVER)
    if not bins.hits.sum():
        return thresholds
    bins = Bins(*(part[np.argsort(-bins.scores, kind="stable")] for part in bins))
    logits = _logits(bins.scores)
    weight = min(1, _INDEPENDENT_HITS_A_VIDEO * videos / bins.hits.sum())
    independent = bins._replace(hits=weight * bins.hits, right=weight * bins.right)
    slope, bias, shifts = _fitted_curve(logits, independent, num_classes)
    margins = np.sqrt(target * (1 - target) / np.maximum(bins.hits.cumsum(), 1)) / 2
    ends_a_score = np.append(np.diff(bins.scores) < 0, True)
    for own in range(num_classes):
        hits = bins.hits * (bins.classes == own)
        hits = hits if hits.sum() >= _LEAST_OWN_HITS else bins.hits
        chances = _chances(slope * logits + bias + shifts[own])
        precisions = (hits * chances).cumsum() / np.maximum(hits.cumsum(), 1)
        reached = np.flatnonzero(ends_a_score & (precisions - margins >= target))
        if len(reached):
            thresholds[own] = bins.scores[reached[-1]]
    return thresholds


def _fitted_curve(
    logits: np.ndarray, bins: Bins, num_classes: int
) -> tuple[float, float, np.ndarray]:
    """Fits the slope, the bias and each class's shift. Without evidence, a score is its chance."""
    rows = np.column_stack([logits, np.ones(len(logits)), np.eye(num_classes)[bins.classes]])
    prior = np.append([1.0, 0.0], np.zeros(num_classes))
    strengths = np.append([_SHARED_DEVIATION] * 2, [_CLASS_DEVIATION] * num_classes) ** -2
    weights = np.zeros(len(prior))
    for _ in range(_NEWTON_STEPS):
        chances = _chances(rows @ weights)
        gradient = rows.T @ (bins.hits * chances - bins.right) + strengths * (weights - prior)
        curvature = rows.T * (bins.hits * chances * (1 - chances)) @ rows + np.diag(strengths)
        weights -= np.linalg.solve(curvature, gradient)
    return weights[0], weights[1], weights[2:]


def _logits(scores: np.ndarray, least: float = 0.01) -> np.ndarray:
    scores = scores.astype(float).clip(least, 1 - least)
    return np.log(scores / (1 - scores))


def _chances(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))
