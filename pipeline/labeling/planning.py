"""Which shards a model has yet to label, and the set that its labels make at a threshold."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pipeline.messages.errors import ActionmineError
from pipeline.schema.settings import Score, Settings
from pipeline.store import labels
from pipeline.store.ids import IdIndex
from pipeline.store.labels import LabelSet, label_folder, stream_labels
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard, check_new_name
from pipeline.store.store import Store
from pipeline.training.presets import find_preset

DENSITY_RATIO = 0.8
# A pool with few actions would otherwise be filled up with noise.
LOWEST_THRESHOLD = 0.05
_BINS = 1000


class LabelingSettings(Settings):
    title = "Pseudo-labels"

    threshold: Score | Literal["auto"] | None = None
    """The lowest score of a pseudo-label, or auto. Changing it relabels nothing. Default: auto,
    or the paper's for a model of its recipe or an imported one."""


@dataclass(frozen=True)
class Labeling:
    store: Store
    ledger: Ledger
    card: ModelCard
    name: str
    shards: list[str]
    """The set holds these, and any others that the model has labeled."""
    settings: LabelingSettings

    def __post_init__(self) -> None:
        check_new_name(self.name)
        before = labels.whole_label_set(self.store, self.name)
        if before and before.model != self.card.name:
            raise ActionmineError(
                f"The label set {self.name!r} is {before.model}'s. Choose another --name."
            )
        if self.settings.threshold == "auto" and not self.card.training:
            raise ActionmineError(
                "--threshold auto needs to know how dense the labels were, and "
                f"{self.card.name} was imported. Give a number."
            )

    def missing(self) -> Counter[str]:
        """The shards that have no labels yet, each with its number of videos."""
        due = set(self.shards) - labels.labeled_shards(self.store, label_folder(self.card))
        return Counter(video.shard for video in self.ledger.stored.values() if video.shard in due)

    def is_recorded(self) -> bool:
        return labels.whole_label_set(self.store, self.name) == self.label_set

    @cached_property
    def label_set(self) -> LabelSet:
        """Only once no shard is missing."""
        store, ledger, card = self.store, self.ledger, self.card
        folder, threshold = label_folder(card), self.settings.threshold
        shards = sorted(labels.labeled_shards(store, folder).intersection(ledger.shards))
        if threshold is None and card.recipe == "paper":
            threshold = find_preset(card.preset).threshold
        elif threshold is None or threshold == "auto":
            threshold = automatic_threshold(store, ledger, card, shards)
        counts = [
            len(found) for _, found in stream_labels(store, ledger, folder, shards, threshold)
        ]
        return LabelSet(
            name=self.name,
            model=card.name,
            folder=folder,
            threshold=threshold,
            shards=shards,
            videos=len(counts),
            videos_without_labels=counts.count(0),
            pseudo_labels=sum(counts),
        )


def automatic_threshold(store: Store, ledger: Ledger, card: ModelCard, shards: list[str]) -> float:
    """It makes pseudo-labels about as dense in the pool as labels are in the labeled set."""
    run = card.training
    assert run, "an imported model has no labels to compare with"
    stored = ledger.stored
    annotated = IdIndex(stored).possibly_named_by(run.annotated_videos)
    pool = {video for video in stored if video not in annotated} or stored.keys()
    histogram, seconds = np.zeros(_BINS, int), 0.0
    for video, found in stream_labels(store, ledger, label_folder(card), shards, 0):
        if video in pool:
            histogram += np.histogram(found.scores, _BINS, (0, 1))[0]
            seconds += stored[video].duration_seconds
    wanted = max(1, DENSITY_RATIO * run.labels_per_second * seconds)
    reaching = histogram[::-1].cumsum()[::-1]
    highest = np.flatnonzero(reaching >= wanted).max(initial=0)
    return max(LOWEST_THRESHOLD, int(highest) / _BINS)
