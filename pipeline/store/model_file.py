"""Writes and reads a model as one safetensors file, with its card and classes in the header."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import safetensors.numpy
from pydantic import Field, ValidationError
from safetensors import SafetensorError, safe_open

from localizer.classes.footage import KnownFootage
from pipeline.files.paths import user_path
from pipeline.messages.errors import ActionmineError, first_problem
from pipeline.schema.records import Record
from pipeline.schema.settings import Location
from pipeline.store.class_book import ClassBook, Renames
from pipeline.store.classes import KeptClasses, LearnedClasses
from pipeline.store.migration.records import convert_model_header
from pipeline.store.models import (
    CURRENT,
    ModelCard,
    input_of,
    list_models,
    read_weights,
    require_model,
)
from pipeline.store.shared_card import shareable_card, shareable_space, with_encoder_found
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.store.stored_model import Model, StoredModel
from pipeline.store.streams import FORMAT_VERSION
from pipeline.store.timelines import StoredTimeline, TimelineCard, checksum_of

if TYPE_CHECKING:
    from localizer.model.localizer import Localizer

SUFFIX = ".safetensors"
_FORMAT_KEY, _HEADER_KEY, _CHECKSUM_KEY = "actionmine_format", "actionmine", "actionmine_sha256"
_TIMELINE = "timeline."


class _Header(Record):
    card: ModelCard
    given_classes: KeptClasses | None
    learned_classes: LearnedClasses | None
    timeline: TimelineCard | None = None
    renames: Renames = Field(default_factory=dict)


def serialize_model(model: StoredModel) -> bytes:
    weights = safetensors.numpy.load(read_weights(model.store, model.card))
    card = shareable_card(model.card)
    timeline = None
    if model.timeline:
        timeline = _with_spaces(model.timeline.card, shareable_space)
        weights |= {_TIMELINE + name: array for name, array in model.timeline.arrays.items()}
    header = _Header(
        card=card,
        given_classes=model.kept,
        learned_classes=model.learned,
        timeline=timeline,
        renames=model.class_book.renames,
    )
    text = header.model_dump_json()
    metadata = {
        _FORMAT_KEY: str(FORMAT_VERSION),
        _HEADER_KEY: text,
        _CHECKSUM_KEY: checksum_of(text, weights),
    }
    return safetensors.numpy.save(weights, metadata)


class ModelFile(Model):
    """Reads a file that `export model` wrote."""

    def __init__(self, path: Path, store: Store | None = None) -> None:
        self._path, self.store = path, store
        if not path.is_file():
            raise ActionmineError(f"There is no model file at {path}.")
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                self._check_format(metadata.get(_FORMAT_KEY))
                self._weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, TypeError) as error:
            raise ActionmineError(
                f"{path} is cut off, or is not a safetensors file ({error}). `actionmine export "
                "model` writes a model, and `import checkpoint` reads one of ActionFormer."
            ) from None
        text = metadata.get(_HEADER_KEY, "")
        if metadata.get(_CHECKSUM_KEY) != checksum_of(text, self._weights):
            raise ActionmineError(f"{path} is damaged: its checksum is wrong. Export it again.")
        try:
            self._header = _Header.model_validate_json(convert_model_header(text))
        except ValidationError as error:
            raise self._unknown(first_problem(error)) from None
        card = self._header.card
        streams = {name: with_encoder_found(space, path) for name, space in card.streams.items()}
        self.card = card.model_copy(update={"streams": streams})

    def _check_format(self, version: str | None) -> None:
        if version is None:
            raise ActionmineError(
                f"{self._path} holds weights, but not a model that `actionmine export model` wrote."
            )
        if version not in map(str, range(1, FORMAT_VERSION + 1)):
            raise self._unknown(f"format {version:.20}")

    def _unknown(self, what: str) -> ActionmineError:
        return ActionmineError(
            f"{self._path} is not laid out as this actionmine expects ({what}). Upgrade actionmine."
        )

    def localizer(self) -> "Localizer":
        import torch

        from localizer.model.localizer import build_localizer
        from pipeline.store.weights import as_state

        own = {name: x for name, x in self._weights.items() if not name.startswith(_TIMELINE)}
        try:
            # Without memory of its own, so that the file's size bounds the model's.
            with torch.device("meta"):
                model = build_localizer(self.card.space.dimension, self.card.architecture)
            model.load_state_dict(as_state(own), assign=True)
        except (ModuleNotFoundError, RuntimeError):
            raise self._unknown("its weights do not fit its architecture") from None
        return model.eval()

    @property
    def footage(self) -> KnownFootage | None:
        return KnownFootage.among(self._weights)

    @property
    def class_book(self) -> ClassBook:
        return ClassBook(renames=self._header.renames)

    def _read_classes(self) -> tuple[KeptClasses | None, LearnedClasses | None]:
        return self._header.given_classes, self._header.learned_classes

    def _read_timeline(self) -> StoredTimeline | None:
        if self._header.timeline is None:
            return None
        card = _with_spaces(self._header.timeline, lambda one: with_encoder_found(one, self._path))
        own = (name for name in self._weights if name.startswith(_TIMELINE))
        return StoredTimeline(card, {name[len(_TIMELINE) :]: self._weights[name] for name in own})


def open_model(store: Store | None, model: Location | None) -> Model:
    """Returns a model of the store, or else that of a file, which must fit one of its streams."""
    name = str(model or CURRENT)
    is_path = isinstance(model, Path) or "/" in name or name.lower().endswith(SUFFIX)
    is_file = model is not None and (is_path or user_path(name).is_file())
    if store and (not is_file or name in [CURRENT, *list_models(store)]):
        return StoredModel(store, require_model(store, name))
    if not is_file:
        raise ActionmineError("Give --store, or as --model a file that `export model` wrote.")
    file = ModelFile(user_path(name), store)
    if store:
        input_of(store, file.card)
    return file


def _with_spaces(
    card: TimelineCard, change: Callable[[FeatureSpace], FeatureSpace]
) -> TimelineCard:
    spaces = {name: change(space) for name, space in card.other_streams.items()}
    return card.model_copy(update={"other_streams": spaces})
