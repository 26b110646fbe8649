"""Stores a model's classes, so that `detect` needs neither their names nor a text encoder."""

import numpy as np
from pydantic import Field

from localizer.classes.naming import Classifier, unit_length
from localizer.classes.probe import Probe, Spread
from pipeline.schema.records import Record
from pipeline.store.models import ModelCard, classes_key, learned_classes_key
from pipeline.store.store import Store

Vectors = list[list[float]]


class KeptClassifier(Record):
    """Holds a `Classifier` in a form that JSON can keep."""

    vectors: Vectors
    logit_scale: float
    rivals: Vectors | None = None
    aliases: Vectors | None = None
    alias_of: tuple[int, ...] = ()
    bias: list[float] | None = None
    video_weight: float = 0.0

    @classmethod
    def of(cls, classifier: Classifier) -> "KeptClassifier":
        rivals = classifier.background
        return cls(
            vectors=_rounded(classifier.vectors),
            logit_scale=classifier.logit_scale,
            rivals=None if rivals is None else _rounded(rivals),
            aliases=None if classifier.aliases is None else _rounded(classifier.aliases),
            alias_of=classifier.alias_of,
            bias=np.asarray(classifier.bias).tolist() if np.ndim(classifier.bias) else None,
            video_weight=classifier.video_weight,
        )

    def restore(self) -> Classifier:
        return Classifier(
            np.array(self.vectors),
            self.logit_scale,
            background=np.array(self.rivals) if self.rivals else None,
            aliases=np.array(self.aliases) if self.aliases else None,
            alias_of=self.alias_of,
            bias=np.array(self.bias) if self.bias else 0.0,
            video_weight=self.video_weight,
        )


class KeptClasses(Record):
    """Holds the classes that a model's refresh was given."""

    fingerprint: str
    """A digest of the names and vectors that the user gave."""
    names: list[str]
    given: KeptClassifier
    """It comes from the names' text, with their rivals, or from the user's vectors."""
    adapted: KeptClassifier | None = None
    """The classifier adapted to the pool, for a model that had no labels."""


class LearnedClasses(Record):
    """Holds a probe that was fitted to a model's labeled segments."""

    fingerprint: str
    """A digest of the labels and the vectors that it was given."""
    names: list[str]
    examples: list[int]
    """How many labeled segments each class has."""
    pool_videos: int
    """How many videos' pseudo-labels it has learned from too."""
    pool_names: list[str] = Field(default_factory=list)
    """These given classes have no example, and were learned from the pool. Their rows come last."""
    further: str | None = None
    """A digest of the given classes without an example, if it could have learned from a pool."""
    weights: Vectors
    means: Vectors
    texts: Vectors | None
    video_weight: float
    mean: list[float]
    directions: Vectors
    variances: list[float]
    rest: float
    floor: float

    @classmethod
    def of(cls, probe: Probe, **description: object) -> "LearnedClasses":
        spread = probe.spread
        return cls.model_validate(
            description
            | {
                "weights": _rounded(probe.weights),
                "means": probe.means.astype(float).round(6).tolist(),
                "texts": None if probe.texts is None else _rounded(probe.texts),
                "video_weight": probe.video_weight,
                "mean": spread.mean.tolist(),
                "directions": _rounded(spread.directions),
                "variances": spread.variances.tolist(),
                "rest": spread.rest,
                "floor": spread.floor,
            }
        )

    def restore(self) -> Probe:
        mean, directions, variances = map(np.array, (self.mean, self.directions, self.variances))
        return Probe(
            np.array(self.weights),
            np.array(self.means),
            Spread(mean, directions, variances, self.rest, self.floor),
            self.video_weight,
            np.array(self.texts) if self.texts else None,
        )


def find_learned(store: Store, card: ModelCard) -> LearnedClasses | None:
    return store.read_record(learned_classes_key(card), LearnedClasses)


def readable_learned(store: Store, card: ModelCard) -> LearnedClasses | None:
    return store.readable_record(learned_classes_key(card), LearnedClasses)


def put_learned(store: Store, card: ModelCard, classes: LearnedClasses | None) -> None:
    if classes:
        store.put_record(learned_classes_key(card), classes)
    else:
        store.check_lease()
        store.storage.delete(learned_classes_key(card))


def find_classes(store: Store, card: ModelCard) -> KeptClasses | None:
    return store.read_record(classes_key(card), KeptClasses)


def readable_classes(store: Store, card: ModelCard) -> KeptClasses | None:
    return store.readable_record(classes_key(card), KeptClasses)


def put_classes(store: Store, card: ModelCard, classes: KeptClasses) -> None:
    store.put_record(classes_key(card), classes)


def _rounded(vectors: np.ndarray) -> Vectors:
    """Scales the vectors to unit length and rounds them, since only their directions count."""
    return unit_length(vectors.astype(float)).round(5).tolist()
