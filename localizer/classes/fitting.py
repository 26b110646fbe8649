"""Fits a probe by ridge regression on whitened features, and refits it with the named pool."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from localizer.classes.examples import Examples, class_agreement
from localizer.classes.naming import unit_length
from localizer.classes.probe import Probe, Spread, probe_scale

_MAIN_DIRECTIONS = 96
# Both in units of a channel's mean variance. The second is times the dimensions per segment.
_LEAST_FLOOR, _FLOOR_OF_FEW = 0.1, 1.0
_RIDGE = 1.0
_MOST_VIDEO_WEIGHT = 0.85
_TEXT_WEIGHT = 0.2
_TEXT_SHUFFLES, _TEXT_CHANCE = 1000, 0.05
_ROUNDS = 2
# At 1 every class would get the same share of the pool, also one that is absent from it.
_BALANCE = 0.7
# The pool may hold actions of no class, so it cannot outweigh a class's labels by more than this.
_MOST_POOL_WEIGHT = 3.0
# Classes without examples begin as clusters of the pool around their names' vectors.
_CLUSTER_ROUNDS, _CLUSTER_SCALE, _ROUNDS_WITH_CLUSTERS = 6, 20.0, 3
_TEXT_IN_A_CLUSTER, _LABEL_IN_A_CLUSTER = 2.0, 2.0


class _Rows(NamedTuple):
    features: np.ndarray  # (N, D)
    classes: np.ndarray  # (N,)
    weights: np.ndarray  # (N,)

    def joined(self, other: "_Rows") -> "_Rows":
        return _Rows(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


class _Pool(NamedTuple):
    """Holds the pseudo-labels' features, alone and in the context of their videos."""

    features: np.ndarray  # (N, D)
    in_context: np.ndarray  # (N, D)
    shares: np.ndarray  # (N,)
    video_weight: float

    @classmethod
    def of(cls, videos: Sequence[np.ndarray], video_weight: float) -> "_Pool":
        in_context = [_in_context(actions, video_weight) for actions in videos]
        shares = [_within_video(np.zeros(len(actions), int)) for actions in videos]
        features, mixed, weights = map(np.concatenate, (videos, in_context, shares))
        return cls(features, mixed, weights, video_weight)

    def belonging(self, weights: np.ndarray, spread: Spread) -> np.ndarray:
        logits = probe_scale(len(weights)) * spread.whitened(self.in_context) @ weights.T
        return self.balanced(logits)

    def balanced(self, logits: np.ndarray) -> np.ndarray:
        """Returns `(N, C)` probabilities under which no class takes most of the pool."""
        count, correction = logits.shape[1], np.zeros(logits.shape[1])
        for _ in range(20):
            odds = np.exp(logits + correction)
            belonging = odds / odds.sum(axis=1, keepdims=True)
            surplus = self.shares @ belonging / self.shares.sum() * count
            correction = _BALANCE * (correction - np.log(surplus + 1e-3))
        return belonging

    def named(self, belonging: np.ndarray, labeled: _Rows) -> _Rows:
        """Gives each pseudo-label its likeliest class, and a weight for how sure that is."""
        classes, weights = belonging.argmax(axis=1), self.shares * belonging.max(axis=1) ** 2
        own = np.bincount(labeled.classes, labeled.weights, belonging.shape[1])
        added = np.bincount(classes, weights, len(own))
        damping = np.minimum(1, _MOST_POOL_WEIGHT * own / np.maximum(added, 1e-12))
        return _Rows(self.features, classes, weights * np.where(own > 0, damping, 1)[classes])


def fit_probe(
    labeled: Sequence[Examples],
    num_classes: int,
    texts: np.ndarray | None = None,
    pool: Sequence[np.ndarray] = (),
    further: np.ndarray | None = None,
) -> Probe:
    """Fits the probe. Every class needs an example. `pool` has each video's pseudo-labels.

    `further` has the vectors of names without an example. They are learned from the pool and follow
    the others, but only if `texts` has shown that such vectors fit these features.
    """
    background = [video.background for video in labeled]
    labeled = [video for video in labeled if len(video.actions)]
    pool = [actions for actions in pool if len(actions)]
    rows = _Rows(
        np.concatenate([video.actions for video in labeled]),
        np.concatenate([video.classes for video in labeled]),
        np.concatenate([_within_video(video.classes) for video in labeled]),
    )
    known = np.concatenate([rows.features, *background])
    means = np.stack([rows.features[rows.classes == c].mean(axis=0) for c in range(num_classes)])
    texts = unit_length(texts) if texts is not None and names_fit(texts, means) else None

    agreement = class_agreement([video.classes for video in labeled], num_classes)
    if not pool or texts is None:
        further = None
    # A class without examples has more need of the video's other actions.
    video_weight = _MOST_VIDEO_WEIGHT * agreement ** (2 if further is None else 1)
    if video_weight:
        in_context = [_in_context(video.actions, video_weight) for video in labeled]
        rows = rows.joined(rows._replace(features=np.concatenate(in_context)))

    if further is not None and texts is not None:
        texts = np.concatenate([texts, unit_length(further)])
        spread = _spread_of(np.concatenate([known, *pool]))
        return _with_further(rows, means, _Pool.of(pool, video_weight), spread, texts)

    spread = _spread_of(known)
    weights = _regress(rows, spread, texts)
    if not pool:
        return Probe(weights, means, spread, video_weight, texts)
    unnamed = _Pool.of(pool, video_weight)
    for number in range(_ROUNDS):
        guessed = unnamed.named(unnamed.belonging(weights, spread), rows)
        if number == 0:
            # Only now: the pool varies most between its classes, which whitening would hide.
            spread = _spread_of(np.concatenate([known, *pool]))
        weights = _regress(rows.joined(guessed), spread, texts)
    return Probe(weights, means, spread, video_weight, texts)


def names_fit(texts: np.ndarray, means: np.ndarray) -> bool:
    """Says whether the names match their classes' examples better than shuffled names do."""
    cosines = unit_length(means) @ unit_length(texts).T
    rng, classes = np.random.default_rng(0), np.arange(len(texts))
    shuffled = [cosines[classes, rng.permutation(classes)].sum() for _ in range(_TEXT_SHUFFLES)]
    return bool(np.mean(np.array(shuffled) >= cosines[classes, classes].sum()) < _TEXT_CHANCE)


def _spread_of(segments: np.ndarray) -> Spread:
    count, dimension = segments.shape
    mean = segments.mean(axis=0, dtype=np.float64)
    variances, directions = np.linalg.eigh((segments - mean).T @ (segments - mean) / count)
    variances = variances.clip(0)
    others = dimension - min(_MAIN_DIRECTIONS, count, dimension)
    floor = max(variances.mean(), 1e-9) * (_LEAST_FLOOR + _FLOOR_OF_FEW * dimension / count)
    rest = variances[:others].mean() if others else 0
    return Spread(mean, directions[:, others:].T, variances[others:], float(rest), float(floor))


def _regress(rows: _Rows, spread: Spread, texts: np.ndarray | None) -> np.ndarray:
    """Solves the ridge regression, in which every class has the same total weight."""
    whitened, totals = spread.whitened(rows.features), np.bincount(rows.classes, rows.weights)
    weighted = whitened.T * (rows.weights / totals[rows.classes])
    targets = rows.classes[:, None] == np.arange(len(totals))
    penalized = weighted @ whitened + _RIDGE * np.eye(len(weighted))
    weights = unit_length(np.linalg.solve(penalized, weighted @ targets).T)
    if texts is None:
        return weights
    return unit_length(weights + _TEXT_WEIGHT * spread.scaled(texts - texts.mean(axis=0)))


def _with_further(
    rows: _Rows, means: np.ndarray, pool: _Pool, spread: Spread, texts: np.ndarray
) -> Probe:
    """Clusters the pool around all names, and then refits the probe to its own answers."""
    count, centres = len(texts), texts
    labeled = (np.eye(count)[rows.classes].T * rows.weights) @ rows.features
    for _ in range(_CLUSTER_ROUNDS):
        belonging = pool.balanced(_CLUSTER_SCALE * pool.in_context @ centres.T)
        members = (belonging.T * pool.shares) @ pool.in_context + _LABEL_IN_A_CLUSTER * labeled
        centres = unit_length(_TEXT_IN_A_CLUSTER * texts + unit_length(members))
    # A class that wins no pseudo-label is left with its cluster's mean.
    fallback = _Rows(unit_length(members), np.arange(count), np.full(count, 1e-6))
    for _ in range(_ROUNDS_WITH_CLUSTERS):
        guessed = pool.named(belonging, rows)
        guessed = guessed.joined(guessed._replace(features=pool.in_context))
        weights = _regress(rows.joined(guessed).joined(fallback), spread, texts)
        belonging = pool.belonging(weights, spread)
    means = np.concatenate([means, fallback.features[len(means) :]])
    return Probe(weights, means, spread, pool.video_weight, texts)


def _within_video(classes: np.ndarray) -> np.ndarray:
    """Returns lower weights for the repeats of one action in a video, since they are alike."""
    return np.bincount(classes)[classes] ** -0.5


def _in_context(actions: np.ndarray, video_weight: float) -> np.ndarray:
    return (1 - video_weight) * actions + video_weight * unit_length(actions.mean(axis=0))
