"""Describes how a stage trains, and works out its schedule for a data set."""

import math
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from localizer.model.architecture import Architecture
from localizer.settings import Parameters, part_name

RecipeName = Literal["default", "paper"]
_DISTRUST_POWER = 6


@dataclass(frozen=True)
class Schedule:
    """Holds a recipe's steps and rates for a number of videos and workers."""

    steps: int
    warmup_steps: int
    learning_rate: float
    teacher_decay: float
    videos_per_worker: int

    def learning_rate_at(self, step: int) -> float:
        """Returns the rate after a linear warm-up and a cosine decay. Steps count from 0."""
        final = 1e-8
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        done = (step - self.warmup_steps) / max(1, self.steps - self.warmup_steps)
        return final + (self.learning_rate - final) * (1 + math.cos(math.pi * done)) / 2


class Augmentation(Parameters):
    """Sets how far the student's view of a video departs from the video."""

    max_log_stretch: float = Field(default=0.4, ge=0)
    dropped_channels: float = Field(default=0.15, ge=0, lt=1)
    noise_deviations: float = Field(default=0.5, ge=0)
    crosstalk: float = Field(default=0, ge=0)
    """Each channel gains up to this much of another, the same one throughout the crop."""


class SoftLabels(Parameters):
    """The student learns how sure the teacher is of each guess, also under the threshold."""

    least_ratio: float = Field(default=0.3, ge=0, le=1)
    """Guesses that score less than this share of the threshold are background."""
    confidence_factor: PositiveFloat = 1.2
    """Consensus lowers the scores, which this makes up for."""


class Recipe(Parameters):
    """Describes how one stage trains."""

    name: RecipeName = "paper"
    """`default` augments the videos, and implies that its models label by consensus."""
    loss: str = part_name("focal_diou")
    proposer: str | None = part_name(None)
    """Its models make pseudo-labels this way, in place of the way that its name implies."""
    learning_rate: PositiveFloat
    warmup_epochs: int = Field(ge=0)
    main_epochs: PositiveInt
    batch_size: PositiveInt
    """A step has this many videos, which the workers share equally."""
    min_steps: PositiveInt
    """A small data set trains for more epochs until it has had this many steps."""
    steps: PositiveInt | None = None
    """Training takes exactly this many steps, in place of the epochs and `min_steps`."""
    labeled_share: float = Field(default=0, ge=0, lt=1)
    """At least this share of the videos trained on is labeled, however large the pool."""
    trusted_score: float = Field(default=0, ge=0, le=1)
    """A video whose pseudo-labels score less than this on average counts for less."""
    crop_snippets: PositiveInt = 2304
    teacher_decay: float = Field(default=0.999, gt=0, lt=1)
    teacher_turnovers: PositiveFloat = 3.0
    """In a short run the decay shrinks until `steps * (1 - decay)` reaches this."""
    learns_classes: bool = False
    """If true, its models get a probe for their labels' names."""
    learns_from_names: bool = False
    """If true, the probe learns the given classes that have no example from the pool."""
    learns_timeline: bool = False
    """If true, its models get a timeline where the labels have names or there are more streams."""
    knows_footage: bool = False
    """If true, its models notice footage that is unlike their labeled actions."""
    measures_repetition: bool = False
    """If true, its models get a `Suppression.repetition_weight` that fits their labels."""
    augmentation: Augmentation = Augmentation()
    """The paper's recipe does not use it."""
    soft_labels: SoftLabels | None = None
    """These take the place of hard pseudo-labels and `trusted_score`."""

    def proposer_for(self, architecture: Architecture) -> str:
        # A model of a fixed length cannot be shown other speeds.
        has_one_speed = self.name == "paper" or architecture.resample_to
        return self.proposer or ("single_pass" if has_one_speed else "consensus")

    def weight_of(self, mean_score: float) -> float:
        """Returns the weight of a pseudo-labeled video in the loss.

        At full weight, a teacher's guesses come back from the student as confident detections,
        and those outrank the right ones in other videos.
        """
        if mean_score >= self.trusted_score:
            return 1.0
        return (mean_score / self.trusted_score) ** _DISTRUST_POWER

    def schedule(self, num_videos: int, num_workers: int) -> Schedule:
        per_worker = math.ceil(self.batch_size / num_workers)
        epochs = self.warmup_epochs + self.main_epochs
        by_epochs = math.ceil(epochs * num_videos / (per_worker * num_workers))
        steps = self.steps or max(self.min_steps, by_epochs)
        return Schedule(
            steps=steps,
            warmup_steps=round(steps * self.warmup_epochs / epochs),
            learning_rate=self.learning_rate,
            teacher_decay=max(0.0, min(self.teacher_decay, 1 - self.teacher_turnovers / steps)),
            videos_per_worker=per_worker,
        )
