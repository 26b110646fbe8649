"""Declares the settings of self-training."""

from pipeline.schema.settings import Count, File, Settings, Texts
from pipeline.steps.labeling.planning import LabelingSettings
from pipeline.steps.training.selection import OptionalLabels
from pipeline.steps.training.settings import TrainingSettings

MIN_NEW = "5%"


class LoopSettings(Settings):
    """Gathers the settings of the labels, the labeling and the training."""

    title = "Self-training"

    labels: OptionalLabels
    holdout: str | None = None
    """The subset on which models are compared. Default: validation, if there is one."""
    rounds: Count | None = None
    """How often stage 2 labels and trains. Default: once, or with several streams for as long as
    the holdout improves."""
    labeling: LabelingSettings = LabelingSettings()
    training: TrainingSettings = TrainingSettings(recipe="default")


class WantedClasses(Settings):
    """Names the classes to learn, or to keep with the models."""

    title = "Classes"

    classes: Texts | None = None
    """Names, or a file of names. They are kept with the model, and are enough to train on."""
    class_vectors: File | None = None
    """An .npz with a vector under each class's name, in place of the text encoder."""


class Forgetting(Settings):
    """Names the kept settings that go back to their defaults."""

    title = "What the store keeps"

    forget: Texts | None = None
    """The store keeps the annotations, classes and settings that it was last given. This puts the
    named ones, such as steps or classes, back to their defaults. all names every one."""
