"""The settings of self-training, and the user's files that they name."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from pipeline.annotations.corrected import holdout_name, with_corrections
from pipeline.annotations.dataset import Annotations
from pipeline.annotations.splits import Split
from pipeline.labeling.planning import LabelingSettings
from pipeline.loop.holdout import choose_holdout, describe_unused
from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.schema.settings import Count, File, Settings, Texts
from pipeline.store.corrections import Correction, read_corrections
from pipeline.store.store import Store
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
    corrections: Mapping[str, Correction] = {}
    holds_out_corrections: bool = False
    """Whether the holdout is theirs, for lack of another."""

    def corrected(self, stored: Collection[str], subset: str) -> "Truth":
        """With the corrections among the annotations."""
        if not self.corrections:
            return self
        holdout = self.holdout if self.holds_out_corrections else None
        merged = with_corrections(self.annotations, self.corrections, stored, subset, holdout)
        if holdout:
            # Until it is complete again, such a video is neither scored nor trained on.
            for entry in merged.videos.values():
                if entry.subset == holdout and entry.rejected is not None:
                    entry.subset = f"{holdout}, not complete"
            held = [entry for entry in merged.videos.values() if entry.subset == holdout]
            if not any(entry.actions for entry in held):
                return self._replace(annotations=merged, holdout=None, corrections={})
        return self._replace(annotations=merged, corrections={})


def read_truth(settings: LoopSettings, store: Store | None, has_classes: bool = False) -> Truth:
    settings.training.check()
    truth = read_labeled(settings.labels, settings.holdout, store, has_classes)
    if truth.annotations:
        holdout = None if truth.holds_out_corrections else truth.holdout
        unused = describe_unused(truth.annotations, settings.labels.subset, holdout)
        if unused:
            say(unused)
    return truth


def read_labeled(
    labels: OptionalLabels, holdout: str | None, store: Store | None, has_classes: bool = False
) -> Truth:
    found = read_corrections(store) if store and labels.corrections else {}
    corrections = {video: one for video, one in found.items() if not one.is_empty}
    has_corrected_labels = any(one.segments and not one.held_out for one in corrections.values())
    if corrections:
        complete = sum(one.complete for one in corrections.values())
        say(
            f"Using the corrections of {counted(len(corrections), 'video')}, {complete:,} complete."
        )
    if labels.annotations is None:
        if not (has_classes or has_corrected_labels):
            raise ActionmineError(
                "Say what to learn: give --annotations, or label some videos with `review`, or "
                "with no labels, give --classes to refresh."
            )
        if holdout or labels.split:
            raise ActionmineError("--holdout and --split need --annotations.")
        truth = Truth(None, None, None, has_labels=has_corrected_labels)
    else:
        truth = _read_file(labels, labels.annotations, holdout, has_classes, has_corrected_labels)
    if corrections and truth.holdout is None:
        truth = truth._replace(holdout=holdout_name(labels.subset), holds_out_corrections=True)
    return truth._replace(corrections=corrections)


def _read_file(
    labels: OptionalLabels,
    path: Path,
    holdout: str | None,
    has_classes: bool,
    has_corrected_labels: bool,
) -> Truth:
    annotations, subset = labels.formats.read(path), labels.subset
    holdout = choose_holdout(annotations, subset, holdout)
    # A misspelt subset must not pass for none, so all annotated videos must be held out.
    is_all_held_out = holdout is not None and len(annotations.subset_names) == 1
    if (has_classes or has_corrected_labels) and is_all_held_out and not labels.split:
        return Truth(annotations, None, holdout, has_labels=has_corrected_labels)
    annotations.subset(subset)
    split = labels.read_split()
    if split:
        split.require_covers(annotations)
    return Truth(annotations, split, holdout)
