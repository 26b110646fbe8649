"""Defines a training job, and the files through which its workers report."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from localizer.decoding.nms import Suppression
from localizer.learning.recipe import Recipe
from localizer.model.architecture import Architecture
from pipeline.messages.errors import ActionmineError
from pipeline.schema.records import Record, fingerprint
from pipeline.store.labels import LabelSet
from pipeline.store.models import ModelCard, name_taken, readable_card
from pipeline.store.presets import Preset
from pipeline.store.store import Store


class TrainingVideo(NamedTuple):
    """Says where a video's features and labels are."""

    shard: str
    id: str
    num_snippets: int
    segments: np.ndarray | None
    """Its labels in seconds. A video whose pseudo-labels are in its label shard has None."""


@dataclass(frozen=True)
class TrainingVideos:
    """Holds a job's videos compactly, in the order of their shards and then of their ids."""

    _rows: pa.Table
    _shards: list[str]
    _segments: dict[str, np.ndarray]

    @classmethod
    def of(cls, videos: Iterable[TrainingVideo]) -> "TrainingVideos":
        ordered = sorted(videos, key=lambda video: (video.shard, video.id))
        shards = pa.array((video.shard for video in ordered), pa.string()).dictionary_encode()
        columns = {
            "shard": shards.indices,
            "id": pa.array((video.id for video in ordered), pa.string()),
            "num_snippets": pa.array((video.num_snippets for video in ordered), pa.int32()),
            "labeled": pa.array((video.segments is not None for video in ordered), pa.bool_()),
        }
        segments = {video.id: video.segments for video in ordered if video.segments is not None}
        return cls(pa.table(columns), shards.dictionary.to_pylist(), segments)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[TrainingVideo]:
        for batch in self._rows.to_batches(1024):
            for shard, video, num_snippets, _ in zip(*batch.to_pydict().values(), strict=True):
                segments = self._segments.get(video)
                yield TrainingVideo(self._shards[shard], video, num_snippets, segments)

    def __getitem__(self, span: slice) -> "TrainingVideos":
        return TrainingVideos(self._rows[span], self._shards, self._segments)

    def where(self, labeled: bool) -> "TrainingVideos":
        rows = self._rows.filter(self._rows["labeled"].to_numpy() == labeled)
        return TrainingVideos(rows, self._shards, self._segments)

    def shard_spans(self) -> list[slice]:
        starts = np.flatnonzero(np.diff(self._rows["shard"].to_numpy(), prepend=-1)).tolist()
        return [slice(*span) for span in pairwise([*starts, len(self)])]


class HopelessJob(ActionmineError):
    """Every worker raises it at the same point, and would do so again after a restart."""


class Progress(Record):
    """Tells the driver how far the first worker has come."""

    step: int
    loss: float


@dataclass(frozen=True)
class Job:
    """Holds all that the workers need to train one model."""

    store: Store
    name: str
    preset: Preset
    architecture: Architecture
    suppression: Suppression
    recipe: Recipe
    seed: int
    parent: ModelCard | None
    annotations: str | None
    subset: str
    base_classes: list[str] | None
    annotated_videos: list[str]
    label_set: LabelSet | None
    videos: TrainingVideos
    features: list[str]
    """What the videos' features add to the fingerprint."""
    undecided: dict[str, np.ndarray]
    """The stretches, in seconds, that nobody has decided in the partly reviewed videos."""
    is_guessed: bool = False
    """Whether its videos' segments come from the classes' evidence, and not from people."""
    inherited: Collection[str] = ()
    """The other videos that its parent or its labeler has learned from."""

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the model. The machines that train it do not."""
        videos = sorted(
            (video.id, None if video.segments is None else video.segments.tolist())
            for video in self.videos
        )
        return fingerprint(
            self.architecture.changes() | self.suppression.changes(),
            self.recipe.changes(),
            self.seed,
            self.parent and self.parent.weights_digest,
            self.label_set and (self.label_set.folder, self.label_set.threshold),
            videos,
            *self.features,
            *(["split"] if self.base_classes and self.recipe.knows_footage else []),
            *sorted((video, spans.tolist()) for video, spans in self.undecided.items()),
        )

    def __getstate__(self) -> dict[str, object]:
        # Otherwise each worker would compute the fingerprint, with an object for every video.
        return vars(self) | {"fingerprint": self.fingerprint}

    @property
    def num_labeled(self) -> int:
        return 0 if self.is_guessed else len(self.videos.where(labeled=True))

    @property
    def progress_key(self) -> str:
        return f"{self._folder}/progress.json"

    @property
    def checkpoint_request_key(self) -> str:
        """The first worker answers this file with a checkpoint, and then deletes it."""
        return f"{self._folder}/checkpoint-request"

    def checkpoint_key(self, num_workers: int) -> str:
        # The schedule and the order of the videos depend on the number of workers.
        return f"{self._folder}/checkpoint-{num_workers}.pt"

    def find_model(self) -> ModelCard | None:
        """Returns the store's model of this job, if it has been trained."""
        card = readable_card(self.store, self.name)
        if card and (card.training is None or card.training.fingerprint != self.fingerprint):
            raise name_taken(self.name)
        return card

    def is_begun(self) -> bool:
        """Says whether the store has its model or a checkpoint."""
        card = readable_card(self.store, self.name)
        if card:
            return card.training is not None and card.training.fingerprint == self.fingerprint
        return any(name.endswith(".pt") for name in self.store.storage.names(self._folder))

    def with_fingerprint_in_name(self) -> "Job":
        return replace(self, name=f"{self.name}-{self.fingerprint[:8]}")

    def inheriting(self, videos: set[str]) -> "Job":
        others = videos.difference(video.id for video in self.videos)
        return replace(self, inherited=sorted(others))

    def delete_working_files(self) -> None:
        for name in self.store.storage.names(self._folder):
            self.store.storage.delete(f"{self._folder}/{name}")

    @property
    def _folder(self) -> str:
        return f"runs/{self.name}.{self.fingerprint}"
