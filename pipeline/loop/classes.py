"""The classes that a refresh is given, and keeping them with its models."""

from collections.abc import Callable, Iterable
from functools import cached_property

from localizer.classes.naming import Classifier
from pipeline.annotations.classes import class_key
from pipeline.annotations.vocabulary import read_class_vectors, resolve_class_names
from pipeline.detection.texts import text_classifier
from pipeline.encoders.loading import text_side_of
from pipeline.loop.settings import WantedClasses
from pipeline.schema.records import fingerprint
from pipeline.store.classes import KeptClasses, KeptClassifier, put_classes, whole_classes
from pipeline.store.models import require_model
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store


class GivenClasses:
    """Names are embedded only once there is work for them."""

    def __init__(self, wanted: WantedClasses, space: FeatureSpace | None) -> None:
        """Without a space, as in a plan for a new store, only the names can be used."""
        self._space, self._vectors = space, None
        self.names = resolve_class_names(wanted.classes or [])
        if wanted.class_vectors and space:
            file = wanted.class_vectors
            self.names, self._vectors = read_class_vectors(file, space.dimension, self.names)
        vectors = None if self._vectors is None else self._vectors.tolist()
        self.fingerprint = fingerprint(self.names, vectors)
        self.vectors = dict(zip(map(class_key, self.names), vectors or [], strict=False))
        """The user's own, by class key."""

    @cached_property
    def classifier(self) -> Classifier:
        if self._vectors is not None:
            return Classifier(self._vectors)
        assert self._space
        return text_classifier(text_side_of(self._space), self.names, ["{}"], has_rivals=True)

    def lacking(self, store: Store, models: Iterable[str]) -> list[str]:
        kept = {model: whole_classes(store, require_model(store, model)) for model in models}
        return [m for m, own in kept.items() if own is None or own.fingerprint != self.fingerprint]

    def keep_with(
        self, store: Store, models: Iterable[str], adapt: Callable[[], Classifier | None]
    ) -> list[str]:
        """Gives the models that did not have them yet."""
        lacking = self.lacking(store, models)
        if lacking:
            adapted = adapt()
            classes = KeptClasses(
                fingerprint=self.fingerprint,
                names=self.names,
                given=KeptClassifier.of(self.classifier),
                adapted=KeptClassifier.of(adapted) if adapted else None,
            )
            for model in lacking:
                put_classes(store, require_model(store, model), classes)
        return lacking
