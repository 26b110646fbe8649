"""Finds the shards that a model has yet to label, and the set that a threshold makes of them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pipeline.messages.errors import ActionmineError
from pipeline.schema.settings import Score, Settings
from pipeline.steps.training.presets import find_preset
from pipeline.store import labels
from pipeline.store.labels import LabelSet, label_folder, stream_labels
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard, check_new_name
from pipeline.store.store import Store

_LOWEST_THRESHOLD = 0.05
_USUAL_BEST_SCORE = 0.7
# A model that has learned from guesses is right less often at the same score.
_SHARE_OF_BEST_SCORE, _SHARE_WITHOUT_LABELS = 1 / 2, 2 / 3


class LabelingSettings(Settings):
    """Sets which proposals count as pseudo-labels."""

    title = "Pseudo-labels"

    threshold: Score | Literal["auto"] | None = None
    """The lowest score of a pseudo-label. auto goes by how often a score was right on the
    holdout. Changing it relabels nothing. Default: auto, or the paper's for a model of its recipe
    or an imported one."""

    def is_automatic(self, card: ModelCard) -> bool:
        return self.threshold == "auto" or (self.threshold is None and card.recipe != "paper")

    def threshold_for(self, card: ModelCard) -> float:
        """It never depends on the pool, which may hold no action at all."""
        if not self.is_automatic(card):
            given = self.threshold
            return find_preset(card.preset).threshold if given is None else float(given)
        found = card.label_threshold
        if found is None:
            best = card.training.best_score if card.training else None
            share = _SHARE_WITHOUT_LABELS if card.had_no_labels else _SHARE_OF_BEST_SCORE
            found = share * (_USUAL_BEST_SCORE if best is None else best)
        return max(_LOWEST_THRESHOLD, round(found, 2))


@dataclass(frozen=True)
class Labeling:
    """Plans one model's label set. `store` shows the stream that the model reads."""

    store: Store
    ledger: Ledger
    card: ModelCard
    name: str
    shards: list[str]
    """The set holds these, and any others that the model has labeled."""
    settings: LabelingSettings

    def __post_init__(self) -> None:
        check_new_name(self.name)
        before = labels.readable_label_set(self.store, self.name)
        if before and before.model != self.card.name:
            raise ActionmineError(
                f"The label set {self.name!r} is {before.model}'s. Choose another --name."
            )

    def missing(self) -> Counter[str]:
        """Returns the shards that have no labels yet, each with its number of videos."""
        due = set(self.shards) - labels.labeled_shards(self.store, label_folder(self.card))
        return Counter(video.shard for video in self.ledger.stored.values() if video.shard in due)

    def is_recorded(self) -> bool:
        return labels.readable_label_set(self.store, self.name) == self.label_set

    @property
    def label_set(self) -> LabelSet:
        """The set that the labels make. It is complete only once no shard is missing."""
        return self._summary[0]

    @property
    def has_labels(self) -> dict[str, bool]:
        """Tells for each familiar video of the set whether it has a pseudo-label."""
        return self._summary[1]

    @cached_property
    def _summary(self) -> tuple[LabelSet, dict[str, bool]]:
        """Works out both of the above from one reading of each label shard."""
        store, ledger, card = self.store, self.ledger, self.card
        folder, threshold = label_folder(card), self.settings.threshold_for(card)
        shards = sorted(labels.labeled_shards(store, folder).intersection(ledger.shards))
        found = stream_labels(store, ledger, folder, shards, threshold)
        counts = {video: len(own) for video, own in found}
        has_labels = {video: count > 0 for video, count in counts.items()}
        labeled = set(shards)
        videos = sum(video.shard in labeled for video in ledger.stored.values())
        label_set = LabelSet(
            name=self.name,
            model=card.name,
            folder=folder,
            threshold=threshold,
            shards=shards,
            videos=videos,
            videos_without_labels=videos - sum(has_labels.values()),
            unfamiliar_videos=videos - len(counts),
            pseudo_labels=sum(counts.values()),
        )
        return label_set, has_labels
