"""A training job: all that its workers need to know, and the files through which they report."""

from dataclasses import dataclass
from functools import cached_property

from localizer.decoding.nms import Suppression
from localizer.learning.recipe import Recipe
from localizer.model.architecture import Architecture
from pipeline.messages.errors import ActionmineError
from pipeline.schema.records import Record, fingerprint
from pipeline.store.labels import LabelSet
from pipeline.store.models import ModelCard, find_model, name_taken
from pipeline.store.store import Store
from pipeline.training.videos import TrainingVideos


class HopelessJob(ActionmineError):
    """Every worker raises it at the same point, and would do so again after a restart."""


class Progress(Record):
    step: int
    loss: float


@dataclass(frozen=True)
class Job:
    store: Store
    name: str
    preset: str
    architecture: Architecture
    suppression: Suppression
    recipe: Recipe
    seed: int
    parent: ModelCard | None
    subset: str
    base_classes: list[str] | None
    annotated_videos: list[str]
    labels_per_second: float
    label_set: LabelSet | None
    videos: TrainingVideos

    @cached_property
    def fingerprint(self) -> str:
        """Of what decides the model. The machines that train it are not part of that."""
        videos = sorted(
            (video.id, None if video.segments is None else video.segments.tolist())
            for video in self.videos
        )
        return fingerprint(
            # Without defaults, so that a new setting leaves the fingerprints of old models alone.
            self.architecture.model_dump(exclude_defaults=True)
            | self.suppression.model_dump(exclude_defaults=True),
            self.recipe.model_dump(exclude_defaults=True),
            self.seed,
            self.parent and self.parent.weights_digest,
            self.label_set and (self.label_set.folder, self.label_set.threshold),
            videos,
        )

    def __getstate__(self) -> dict[str, object]:
        # Or each worker would compute it, with an object for every video.
        return vars(self) | {"fingerprint": self.fingerprint}

    @property
    def num_labeled(self) -> int:
        return len(self.videos.where(labeled=True))

    @property
    def progress_key(self) -> str:
        return f"{self._folder}/progress.json"

    def checkpoint_key(self, num_workers: int) -> str:
        # The schedule and the order of the videos depend on the number of workers.
        return f"{self._folder}/checkpoint-{num_workers}.pt"

    def find_model(self) -> ModelCard | None:
        """The store's model of this job, if it has been trained."""
        card = find_model(self.store, self.name)
        if card and (card.training is None or card.training.fingerprint != self.fingerprint):
            raise name_taken(self.name)
        return card

    def read_progress(self) -> Progress | None:
        return self.store.read_record(self.progress_key, Progress)

    def delete_working_files(self) -> None:
        for name in self.store.storage.names(self._folder):
            self.store.storage.delete(f"{self._folder}/{name}")

    @property
    def _folder(self) -> str:
        return f"runs/{self.name}.{self.fingerprint}"
