"""Learns a model's classes from the names of its labels, and from its pool."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np

from localizer.arrays import log_total
from localizer.classes.evidence import PRESENT_PROBABILITY
from localizer.classes.examples import Examples, examples_of
from localizer.classes.fitting import fit_probe
from localizer.classes.naming import Classifier, SegmentPooling, unit_length
from localizer.timeline.scheme import POINT_SECONDS
from pipeline.annotations.class_names import class_key, distinct_names, words_of
from pipeline.annotations.dataset import AGNOSTIC_LABEL, segments_of, times_and_labels
from pipeline.media.encoders.families import may_have_text
from pipeline.media.encoders.loading import backbone_of
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.schema.records import fingerprint
from pipeline.schema.segment import Segment
from pipeline.steps.training.selection import Labeled, Pool, fixed_sample
from pipeline.store.classes import LearnedClasses, put_learned, readable_learned
from pipeline.store.features import read_features
from pipeline.store.labels import read_labels
from pipeline.store.ledger import Ledger
from pipeline.store.lineage import extend_lineage
from pipeline.store.models import ModelCard
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.store.timelines import put_timeline

# These bound the driver's memory and its reading.
_MOST_VIDEOS_A_CLASS, _MOST_POOL_VIDEOS, _MOST_ACTIONS_A_VIDEO = 200, 1000, 50
_GUESS_RATIO, _GUESSES_A_VIDEO = 0.3, 20

Embed = Callable[[tuple[str, ...]], np.ndarray | None]


class Given(Protocol):
    """Holds the classes that a refresh was given."""

    names: list[str]
    vectors: dict[str, list[float]]
    """The user's vectors, by class key. They take the place of the text encoder."""

    @property
    def classifier(self) -> Classifier: ...


@dataclass(frozen=True)
class ClassJob:
    """Fits the probe with which one model names its segments."""

    store: Store
    ledger: Ledger
    card: ModelCard
    labeled: Labeled
    pool: Pool | None
    given: Given | None = None
    embed: Embed | None = None

    @property
    def _vectors(self) -> Mapping[str, list[float]]:
        return self.given.vectors if self.given else {}

    @cached_property
    def _events(self) -> dict[str, list[Segment]]:
        return self.labeled.events

    @cached_property
    def names(self) -> list[str]:
        labels = sorted(action.label for own in self._events.values() for action in own)
        return [name for name in distinct_names(labels) if class_key(name) != AGNOSTIC_LABEL]

    @cached_property
    def fingerprint(self) -> str:
        by_video = self._events.items()
        actions = sorted((video, sorted(times_and_labels(own))) for video, own in by_video)
        return fingerprint(actions, [self._vectors.get(class_key(name)) for name in self.names])

    @cached_property
    def _further_names(self) -> list[str]:
        """The given classes that have no example, if there is a pool to learn them from."""
        run, labeled = self.card.training, set(map(class_key, self.names))
        if not (self.given and run and run.pseudo_labels and run.recipe.learns_from_names):
            return []
        return [name for name in self.given.names if class_key(name) not in labeled]

    @cached_property
    def _further(self) -> str | None:
        names = self._further_names
        vectors = [self._vectors.get(class_key(name)) for name in names]
        return fingerprint(names, vectors) if names else None

    def is_due(self) -> bool:
        if not (self.card.training and self.card.training.recipe.learns_classes):
            return False
        stored = readable_learned(self.store, self.card)
        wanted = (self.fingerprint, self._further) if self.names else None
        return (stored and (stored.fingerprint, stored.further)) != wanted

    def run(self) -> None:
        # A timeline is of one probe's classes. The same run learns it again.
        put_timeline(self.store, self.card, None)
        if not self.names:
            put_learned(self.store, self.card, None)
            return
        by_video = self._read_pool()
        extend_lineage(self.store, self.card, by_video)
        pool = list(by_video.values())
        further = self._present_in(pool)
        vectors = np.array(list(further.values())) if further else None
        probe = fit_probe(self._read_labeled(), len(self.names), self._texts(), pool, vectors)
        counts = Counter(class_key(a.label) for own in self._events.values() for a in own)
        classes = LearnedClasses.of(
            probe,
            fingerprint=self.fingerprint,
            names=self.names,
            examples=[counts[class_key(name)] for name in self.names],
            pool_videos=len(pool),
            pool_names=list(further) if len(probe.weights) > len(self.names) else [],
            further=self._further,
        )
        put_learned(self.store, self.card, classes)
        sources = [counted(sum(classes.examples), "labeled segment")]
        sources += ["their names' text"] if classes.texts else []
        sources += [counted(len(pool), "pseudo-labeled video")] if pool else []
        say(f"{self.card.name} has learned {some_of(self.names)} from {', '.join(sources)}.")
        if classes.pool_names:
            say(f"It has learned {some_of(classes.pool_names)} from the pool and their names.")

    def _present_in(self, pool: list[np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the vectors of the further names that fit some pseudo-label, among any rivals."""
        if not (self.given and self._further_names and pool):
            return {}
        classifier = self.given.classifier
        logits = classifier.logits(np.concatenate(pool))
        best = np.exp(logits - log_total(logits)[:, None]).max(axis=0)
        return {
            name: vector
            for name, vector, chance in zip(
                self.given.names, classifier.vectors, best, strict=False
            )
            if name in self._further_names and chance >= PRESENT_PROBABILITY
        }

    def _texts(self) -> np.ndarray | None:
        keys = [class_key(name) for name in self.names]
        if all(key in self._vectors for key in keys):
            return np.array([self._vectors[key] for key in keys])
        return (self.embed or name_embedder(self.store.space))(tuple(self.names))

    def _read_labeled(self) -> list[Examples]:
        index = {class_key(name): number for number, name in enumerate(self.names)}
        chosen, videos_of = [], Counter[str]()
        for video in fixed_sample(list(self._events), len(self._events)):
            # A video without actions is all background.
            keys = {class_key(action.label) for action in self._events[video]} or {""}
            if any(videos_of[key] < _MOST_VIDEOS_A_CLASS for key in keys):
                chosen.append(video)
                videos_of.update(keys)
        examples = {}
        for found in self.ledger.stream_features(self.store, chosen):
            actions = _thinned(self._events[found.id], index)
            segments = segments_of(actions).astype(float).clip(0, found.duration_seconds)
            segments[segments[:, 0] == segments[:, 1]] += np.array([-0.5, 0.5]) * POINT_SECONDS
            classes = [index[class_key(action.label)] for action in actions]
            examples[found.id] = examples_of(
                found.features,
                self.store.space.grid,
                segments,
                classes,
                self.labeled.undecided.get(found.id),
            )
        return [examples[video] for video in sorted(examples)]

    def _read_pool(self) -> dict[str, np.ndarray]:
        """Returns the pseudo-labels' mean features in a sample of whole shards, to read the
        least."""
        if self.pool is None:
            return {}
        label_set, videos, most = self.pool.label_set, self.pool.videos, _MOST_ACTIONS_A_VIDEO
        least = label_set.threshold
        if self._further_names:
            # The localizer is unsure of actions that it has no labels of, so its guesses count too.
            videos, least, most = list(self.pool.candidates), _GUESS_RATIO * least, _GUESSES_A_VIDEO
        by_shard = self.ledger.by_shard(videos)
        pooled: dict[str, np.ndarray] = {}
        for shard in fixed_sample(list(by_shard), len(by_shard)):
            if len(pooled) >= _MOST_POOL_VIDEOS:
                break
            found = read_labels(self.store, label_set.folder, shard, least)
            for video in read_features(self.store, shard, by_shard[shard]):
                pool = SegmentPooling(video.features, self.store.space.grid)
                if len(found[video.id]):
                    pooled[video.id] = unit_length(pool(found[video.id].segments[:most]))
        return dict(sorted(pooled.items()))


def name_embedder(space: FeatureSpace) -> Embed:
    """Returns a function that embeds names, or gives None if the encoder has no text side. It loads
    the encoder only once for the same names."""

    @lru_cache(1)
    def embed(names: tuple[str, ...]) -> np.ndarray | None:
        if not may_have_text(space):
            return None
        try:
            text = backbone_of(space).text
            return text.embed([words_of(name) for name in names]) if text else None
        except ActionmineError as error:
            say(f"The classes are learned without their names' text. {error}")
            return None

    return embed


def _thinned(actions: list[Segment], index: Mapping[str, int]) -> list[Segment]:
    """Returns an evenly spread sample of the actions of each class in `index`."""
    kept = []
    for key in sorted({class_key(action.label) for action in actions}.intersection(index)):
        # Where two coders have marked the same segment, it counts once.
        own = sorted({Segment(*one[:3]) for one in actions if class_key(one.label) == key})
        kept += own[:: 1 + (len(own) - 1) // _MOST_ACTIONS_A_VIDEO]
    return kept
