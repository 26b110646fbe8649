"""The settings of self-training, and the user's files that they name."""

from typing import NamedTuple

from pipeline.annotations.dataset import Annotations
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import Split
from pipeline.labeling.planning import LabelingSettings
from pipeline.loop.holdout import choose_holdout, describe_unused
from pipeline.messages.progress import say
from pipeline.schema.settings import Count, Settings
from pipeline.training.planning import FROM_SCRATCH, TrainingSettings
from pipeline.training.presets import DEFAULT_PRESET, find_preset
from pipeline.training.selection import LabeledSettings


class LoopSettings(Settings):
    title = "Self-training"

    labels: LabeledSettings
    holdout: str | None = None
    """The subset on which models are compared. Default: validation, if there is one."""
    rounds: Count = 1
    """How often stage 2 labels and trains."""
    labeling: LabelingSettings = LabelingSettings()
    training: TrainingSettings = FROM_SCRATCH


class Truth(NamedTuple):
    annotations: Annotations
    split: Split | None
    holdout: str | None
    """The held-out subset."""


def read_truth(settings: LoopSettings) -> Truth:
    find_preset(settings.training.preset or DEFAULT_PRESET)
    annotations, subset = read_annotations(settings.labels.annotations), settings.labels.subset
    holdout = choose_holdout(annotations, subset, settings.holdout)
    unused = describe_unused(annotations, subset, holdout)
    if unused:
        say(unused)
    split = settings.labels.read_split()
    if split:
        split.require_covers(annotations)
    return Truth(annotations, split, holdout)
