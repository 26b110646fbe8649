"""Stores each model as a safetensors file and a card, and keeps the `current` pointer."""

import hashlib
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Literal

from pydantic import Field

from localizer.decoding.nms import Suppression
from localizer.learning.recipe import Recipe, RecipeName
from localizer.model.architecture import Architecture
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.schema.records import Record, now
from pipeline.store.ledger import Ledger, read_ledger
from pipeline.store.outcomes import Outcomes
from pipeline.store.space import FeatureSpace
from pipeline.store.storage import checked_name
from pipeline.store.store import DamagedFile, Store, read_each

CURRENT = "current"
_FOLDER = "models"
POINTER_KEY = "current.json"
TIMELINE_SUFFIX = ".timeline.safetensors"

Measure = Literal["ap", "map", "hits"]
"""Models are compared by class-agnostic AP, by mAP with their own classes, or by their hits."""


class PseudoLabelSource(Record):
    """Names the pseudo-labels that a model of stage 2 learned from."""

    label_set: str
    model: str
    threshold: float


class TrainingRun(Record):
    """Says how a model was trained."""

    fingerprint: str
    """A digest of the settings and the data. Training with an equal one gives the same model."""
    recipe: Recipe
    seed: int
    parent: str | None
    subset: str
    base_classes: list[str] | None
    annotated_videos: list[str]
    """The videos that could get no pseudo-labels: the labeled ones and those of other subsets."""
    pseudo_labels: PseudoLabelSource | None
    labeled_videos: int
    pseudo_labeled_videos: int
    shards: list[str]
    workers: int
    steps: int
    teacher_decay: float
    losses: list[tuple[int, float]]
    """Each pair holds a step and the mean loss since the pair before."""
    best_score: float | None = None
    """The best pseudo-label in one of its labeled videos usually scores this."""
    version: str | None = None
    """The version of actionmine that trained it, if that is known."""
    annotations: str | None = None
    """The name of the annotations' file."""


class NamedScore(Record):
    """Holds the mAP with the model's own classes, in percent."""

    map: dict[str, float]
    average: float
    known_classes: int
    """How many of the held-out videos' classes the model has."""
    unknown_classes: int = 0
    fingerprint: str
    """A digest of the model's classes, since they can be learned again."""


class HitScore(Record):
    """Says in percent how well a model's hits agree with the labels. None is for no such labels."""

    accuracy: float | None
    """The share of the time that gets the right class. The background is a class."""
    segment_f1: float | None
    point_f1: float | None
    average: float
    """The mean of the three."""
    by_class: dict[str, float]
    """The F1 of each class's segments or points."""
    outcomes: Outcomes


class HoldoutScore(Record):
    """Holds a model's class-agnostic average precision on some held-out videos, in percent."""

    subset: str
    videos: int
    ap: dict[str, float]
    """The AP at each tIoU threshold."""
    average: float
    precision: str = "auto"
    """The `--precision` with which it was measured."""
    cutoff: float | None = None
    """The actionness from which the model's proposals had the best F1 at tIoU 0.5."""
    label_threshold: float | None = None
    """A pseudo-label of this score was right two times in five, at tIoU 0.5."""
    named: NamedScore | None = None
    hits: HitScore | None = None
    timeline: str | None = None
    """The fingerprint of the timeline with which it was measured."""

    def merit(self, measure: Measure) -> float:
        own = self.hits if measure == "hits" else self.named if measure == "map" else None
        return own.average if own else self.average


class Lineage(Record):
    """Lists the videos that a model, its parents and its labelers have learned from."""

    videos: list[str]
    possibly: list[str] = Field(default_factory=list)
    """Further videos that it may have learned from."""
    unseen_holdouts: list[str] = Field(default_factory=list)
    """The fingerprints of holdouts that are known to have been kept from it."""

    def seen(self, holdout_key: str | None = None) -> set[str]:
        """Returns the videos that count as seen, in general or when scoring on that holdout."""
        return {*self.videos, *([] if holdout_key in self.unseen_holdouts else self.possibly)}


class BootstrapSamples(Record):
    """Holds a model's scores on random draws of the held-out videos."""

    averages: list[float]
    """The `HoldoutScore.average` of each draw."""
    named: list[float] | None = None
    hits: list[float] | None = None

    def of(self, measure: Measure) -> list[float]:
        return {"ap": self.averages, "map": self.named, "hits": self.hits}[measure] or self.averages


class ModelCard(Record):
    """Describes a model. Writing the card commits the model to the store."""

    name: str
    created_at: datetime = Field(default_factory=now)
    weights_digest: str
    streams: dict[str, FeatureSpace] = Field(min_length=1, max_length=1)
    """The streams that the model reads, each by its name with its feature space."""
    architecture: Architecture
    suppression: Suppression = Suppression()
    preset: str
    training: TrainingRun | None
    """An imported checkpoint has none."""
    scores: dict[str, HoldoutScore] = Field(default_factory=dict)
    """Each is under the fingerprint of its held-out videos and their segments."""

    @property
    def space(self) -> FeatureSpace:
        """The feature space of the model's input."""
        return next(iter(self.streams.values()))

    @property
    def had_no_labels(self) -> bool:
        return self.training is not None and not self.training.labeled_videos

    @property
    def cutoff(self) -> float | None:
        """The cutoff of its latest score."""
        return next((score.cutoff for score in reversed(self.scores.values())), None)

    @property
    def label_threshold(self) -> float | None:
        """The threshold of its latest score."""
        return next((score.label_threshold for score in reversed(self.scores.values())), None)

    @property
    def recipe(self) -> RecipeName:
        return self.training.recipe.name if self.training else "paper"


class Pointer(Record):
    """Names the current model."""

    model: str
    earlier: list[str] = Field(default_factory=list)
    """The models that were current before, with the latest last."""
    passed_over: list[str] = Field(default_factory=list)
    """The models that existed at the last rollback. The gate does not promote them."""

    def moved_to(self, model: str) -> "Pointer":
        earlier = [other for other in (*self.earlier, self.model) if other != model]
        return self.model_copy(update={"model": model, "earlier": earlier})


def digest_of(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()[:16]


def list_models(store: Store) -> list[str]:
    return store.names(_FOLDER, ".json")


def find_model(store: Store, name: str) -> ModelCard | None:
    return store.read_record(card_key(name), ModelCard)


def readable_card(store: Store, name: str) -> ModelCard | None:
    return store.readable_record(card_key(name), ModelCard)


def read_cards(store: Store) -> list[ModelCard]:
    """Returns the cards that are not damaged, oldest first."""
    cards = read_each(lambda name: readable_card(store, name), list_models(store))
    return sorted(filter(None, cards), key=lambda card: card.created_at)


def require_model(store: Store, name: str) -> ModelCard:
    """Returns the card of a model, checked against the store's streams.

    `current` is the pointer's model, or else the store's only one.
    """
    if name == CURRENT:
        name = current_model(store) or _only_model(store)
    card = find_model(store, name)
    if card is None:
        known = some_of(list_models(store), 10) or "none; `actionmine train` makes one"
        raise ActionmineError(f"The store has no model {name!r}. Its models: {known}.")
    input_of(store, card)
    return card


def input_of(store: Store, card: ModelCard) -> Store:
    """Returns a view of the stream that the model reads."""
    stream = store.for_space(card.space)
    if stream is None:
        raise ActionmineError(
            f"The model {card.name!r} was made for another feature space than the store's: "
            f"{'; '.join(card.space.differences(store.space))}."
        )
    return stream


def read_input(store: Store, ledger: Ledger, card: ModelCard) -> tuple[Store, Ledger]:
    """Returns the model's stream with its ledger. `ledger` is that of the stream `store` shows."""
    stream = input_of(store, card)
    return stream, ledger if stream.stream == store.stream else read_ledger(stream)


def _only_model(store: Store) -> str:
    names = list_models(store)
    if len(names) > 1:
        raise ActionmineError(
            f"The store has no current model. Choose one with --model: {some_of(names, 10)}."
        )
    return names[0] if names else CURRENT


def check_new_name(name: str) -> None:
    if checked_name(name) == CURRENT:
        raise ActionmineError(f"{CURRENT!r} stands for the best model. Choose another name.")


def name_taken(name: str) -> ActionmineError:
    return ActionmineError(
        f"The store already has a different model named {name!r}, and models are never "
        "overwritten. Choose another name."
    )


def add_model(
    store: Store, card: ModelCard, weights: bytes, trained_on: Collection[str] | None = None
) -> None:
    store.check_lease()
    store.storage.put(_weights_key(card), weights)
    if trained_on is not None:
        # The card is read often, and a large pool's ids would add megabytes to it.
        store.put_record(lineage_key(card), Lineage(videos=sorted(trained_on)))
    if not store.create_record(card_key(card.name), card):
        raise name_taken(card.name)


def readable_lineage(store: Store, card: ModelCard) -> Lineage | None:
    return store.readable_record(lineage_key(card), Lineage)


def find_trained_on(store: Store, card: ModelCard) -> set[str] | None:
    """Returns the videos of the model's lineage, if they are known exactly."""
    lineage = readable_lineage(store, card)
    return set(lineage.videos) if lineage and not lineage.possibly else None


def find_samples(store: Store, card: ModelCard, holdout_key: str) -> BootstrapSamples | None:
    return store.readable_record(_samples_key(card, holdout_key), BootstrapSamples)


def add_score(
    store: Store,
    card: ModelCard,
    holdout_key: str,
    score: HoldoutScore,
    samples: BootstrapSamples,
    is_latest: bool = True,
) -> None:
    """The latest score, which is the one to show, stands last."""
    store.put_record(_samples_key(card, holdout_key), samples)
    others = {key: other for key, other in card.scores.items() if key != holdout_key}
    scores = others | {holdout_key: score} if is_latest else {holdout_key: score} | others
    store.put_record(card_key(card.name), card.model_copy(update={"scores": scores}))


def read_weights(store: Store, card: ModelCard) -> bytes:
    weights = store.storage.read(_weights_key(card))
    if weights is None or digest_of(weights) != card.weights_digest:
        raise DamagedFile(
            f"The weights of {card.name!r} are missing or damaged: "
            f"{store.storage.location}/{_weights_key(card)}. "
            f"{store.repair_command(_weights_key(card))} sets the model aside."
        )
    return weights


def check_weights(store: Store, card: ModelCard) -> None:
    """Tells the user if the weights are damaged, and goes on."""
    try:
        read_weights(store, card)
    except DamagedFile as error:
        store.go_on_without(_weights_key(card), error)


def current_model(store: Store) -> str | None:
    pointer = read_pointer(store)
    return pointer.model if pointer else None


def readable_pointer(store: Store) -> Pointer | None:
    return store.readable_record(POINTER_KEY, Pointer)


def read_pointer(store: Store) -> Pointer | None:
    return store.read_record(POINTER_KEY, Pointer)


def change_pointer(
    store: Store, change: Callable[[Pointer | None], Pointer]
) -> tuple[Pointer | None, Pointer]:
    return store.update_record(POINTER_KEY, Pointer, change)


def keys_of(card: ModelCard) -> list[str]:
    beside = [lineage_key(card), classes_key(card), learned_classes_key(card), timeline_key(card)]
    return [_weights_key(card), *beside, card_key(card.name)]


def card_key(name: str) -> str:
    return f"{_FOLDER}/{checked_name(name)}.json"


def classes_key(card: ModelCard) -> str:
    return f"classes/{checked_name(card.name)}.{card.weights_digest}.json"


def learned_classes_key(card: ModelCard) -> str:
    return f"classes/{checked_name(card.name)}.{card.weights_digest}.learned.json"


def timeline_key(card: ModelCard) -> str:
    return f"classes/{checked_name(card.name)}.{card.weights_digest}{TIMELINE_SUFFIX}"


def curves_folder(model: str) -> str:
    return f"tensorboard/{checked_name(model)}"


def lineage_key(card: ModelCard) -> str:
    return f"trained-on/{checked_name(card.name)}.{card.weights_digest}.json"


def _samples_key(card: ModelCard, holdout_key: str) -> str:
    return f"{samples_folder(card)}/{holdout_key}.json"


def samples_folder(card: ModelCard) -> str:
    return f"bootstrap/{checked_name(card.name)}.{card.weights_digest}"


def _weights_key(card: ModelCard) -> str:
    # With the digest in the key, two runs that race for a name cannot mix their files.
    return f"{_FOLDER}/{checked_name(card.name)}.{card.weights_digest}.safetensors"
