"""The settings of self-training, and the user's files that they name."""

from typing import NamedTuple

from pipeline.annotations.dataset import Annotations
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import Split
from pipeline.labeling.planning import LabelingSettings
from pipeline.loop.holdout import choose_holdout, describe_unused
from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import say
from pipeline.schema.settings import Count, File, Settings, Texts
from pipeline.training.selection import OptionalLabels
from pipeline.training.settings import TrainingSettings


class LoopSettings(Settings):
    title = "Self-training"

    labels: OptionalLabels
    holdout: str | None = None
    """The subset on which models are compared. Default: validation, if there is one."""
    rounds: Count = 1
    """How often stage 2 labels and trains."""
    labeling: LabelingSettings = LabelingSettings()
    training: TrainingSettings = TrainingSettings(recipe="default")


class WantedClasses(Settings):
    title = "Classes"

    classes: Texts | None = None
    """Names, or a file of names. They are kept with the model, and are enough to train on."""
    class_vectors: File | None = None
    """An .npz with a vector under each class's name, in place of the text encoder."""


class Truth(NamedTuple):
    annotations: Annotations | None
    split: Split | None
    holdout: str | None
    """The held-out subset."""
    has_labels: bool = True
    """Without any to train on, the classes give the first pseudo-labels."""


def read_truth(settings: LoopSettings, has_classes: bool = False) -> Truth:
    settings.training.check()
    labels = settings.labels
    if labels.annotations is None:
        if not has_classes:
            raise ActionmineError(
                "Say what to learn: give --annotations, or with no labels, --classes to refresh."
            )
        if settings.holdout or labels.split:
            raise ActionmineError("--holdout and --split need --annotations.")
        return Truth(None, None, None, has_labels=False)
    annotations, subset = read_annotations(labels.annotations), labels.subset
    holdout = choose_holdout(annotations, subset, settings.holdout)
    # A misspelt subset must not pass for none, so all annotated videos must be held out.
    is_all_held_out = holdout is not None and len(annotations.subset_names) == 1
    if has_classes and is_all_held_out and not labels.split:
        return Truth(annotations, None, holdout, has_labels=False)
    annotations.subset(subset)
    unused = describe_unused(annotations, subset, holdout)
    if unused:
        say(unused)
    split = labels.read_split()
    if split:
        split.require_covers(annotations)
    return Truth(annotations, split, holdout)
