"""Gives access to a model's card, weights and classes, wherever they are kept."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import safetensors.numpy

from localizer.classes.footage import KnownFootage
from pipeline.store.class_book import ClassBook, read_class_book
from pipeline.store.classes import (
    KeptClasses,
    LearnedClasses,
    find_classes,
    find_learned,
    readable_classes,
    readable_learned,
)
from pipeline.store.models import ModelCard, read_weights
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.store.timelines import StoredTimeline, find_timeline, readable_timeline

if TYPE_CHECKING:
    from localizer.model.localizer import Localizer


class Model(ABC):
    """A model is a localizer, its classes and its timeline. Each is read when it is needed."""

    card: ModelCard
    store: Store | None
    """It has the features of the further streams that the timeline reads."""

    @abstractmethod
    def localizer(self) -> "Localizer": ...

    @property
    @abstractmethod
    def footage(self) -> KnownFootage | None:
        """It is None if the model takes all footage for familiar."""

    @abstractmethod
    def _read_classes(self) -> tuple[KeptClasses | None, LearnedClasses | None]: ...

    @abstractmethod
    def _read_timeline(self) -> StoredTimeline | None: ...

    @property
    @abstractmethod
    def class_book(self) -> ClassBook:
        """It says what people have since made of the names of the model's classes."""

    @cached_property
    def timeline(self) -> StoredTimeline | None:
        return self._read_timeline()

    @property
    def other_streams(self) -> dict[str, FeatureSpace]:
        """The streams that it reads beside that of its card."""
        return self.timeline.card.other_streams if self.timeline else {}

    @cached_property
    def _classes(self) -> tuple[KeptClasses | None, LearnedClasses | None]:
        return self._read_classes()

    @property
    def kept(self) -> KeptClasses | None:
        """The classes that its refresh was given."""
        return self._classes[0]

    @property
    def learned(self) -> LearnedClasses | None:
        return self._classes[1]


@dataclass
class StoredModel(Model):
    """Reads a model from a store."""

    store: Store
    card: ModelCard
    is_lenient: bool = False
    """If this is set, damaged classes are named and then count as none."""

    def localizer(self) -> "Localizer":
        from pipeline.store.weights import load_localizer

        return load_localizer(self.store, self.card)

    @property
    def footage(self) -> KnownFootage | None:
        return KnownFootage.among(safetensors.numpy.load(read_weights(self.store, self.card)))

    @property
    def class_book(self) -> ClassBook:
        return read_class_book(self.store)

    def _read_classes(self) -> tuple[KeptClasses | None, LearnedClasses | None]:
        if self.is_lenient:
            return readable_classes(self.store, self.card), readable_learned(self.store, self.card)
        return find_classes(self.store, self.card), find_learned(self.store, self.card)

    def _read_timeline(self) -> StoredTimeline | None:
        return (readable_timeline if self.is_lenient else find_timeline)(self.store, self.card)
