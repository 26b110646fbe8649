"""`status`: what a store holds."""

from pipeline.baselines.prompts.stored import list_prompts
from pipeline.commands.calling import command
from pipeline.messages.formatting import counted, tally
from pipeline.schema.records import Result
from pipeline.schema.settings import Location
from pipeline.store.features import shard_key
from pipeline.store.history import RefreshRun, find_run, list_runs
from pipeline.store.labels import list_label_sets, require_label_set
from pipeline.store.ledger import read_ledger
from pipeline.store.models import HoldoutScore, ModelCard, current_model, read_cards
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store


class ModelStatus(Result):
    name: str
    preset: str
    parent: str | None
    steps: int | None
    """None for an imported checkpoint."""
    score: HoldoutScore | None
    """The latest that `refresh` measured."""

    @classmethod
    def of(cls, card: ModelCard) -> "ModelStatus":
        return cls(
            name=card.name,
            preset=card.preset,
            parent=card.training.parent if card.training else None,
            steps=card.training.steps if card.training else None,
            score=next(reversed(card.scores.values()), None),
        )

    def summary(self) -> str:
        parts = [self.name, self.preset, f"{self.steps:,} steps" if self.steps else "imported"]
        if self.parent:
            parts[-1] += f" from {self.parent}"
        if self.score:
            parts.append(f"average AP {self.score.average:.1f} on {self.score.subset}")
        return ", ".join(parts)


class LabelSetStatus(Result):
    name: str
    model: str
    threshold: float
    videos: int
    pseudo_labels: int

    def summary(self) -> str:
        return (
            f"{self.name}, {counted(self.pseudo_labels, 'pseudo-label')} by {self.model} for "
            f"{counted(self.videos, 'video')} at threshold {self.threshold:g}"
        )


class StatusResult(Result):
    store: str
    space: FeatureSpace
    videos: dict[str, int]
    """Each video once: under `ok`, `downloaded`, `removed`, or the reason of its latest failure."""
    video_seconds: float
    shards: int
    damaged_shards: list[str]
    """Those whose small columns cannot be read. Their videos are not counted."""
    models: list[ModelStatus]
    label_sets: list[LabelSetStatus]
    prompts: list[str]
    current: str | None
    last_refresh: RefreshRun | None

    def summary(self) -> str:
        hours = f"{self.video_seconds / 3600:,.2f} h in {counted(self.shards, 'shard')}"
        lines = [
            ("store", self.store),
            ("features", self.space.describe()),
            ("videos", f"{tally(self.videos)} ({hours})"),
            *(("model", model.summary()) for model in self.models),
            *(("labels", label_set.summary()) for label_set in self.label_sets),
            *(("prompts", name) for name in self.prompts),
            ("current", self.current or "none; `actionmine refresh` sets it"),
            *([("refresh", self.last_refresh.summary())] if self.last_refresh else []),
        ]
        return "\n".join(f"{topic:9} {text}" for topic, text in lines)


@command
def status(*, store: Location) -> StatusResult:
    """Show a store's feature space, videos, models and label sets.

    Args:
        store: A folder or an s3:// prefix.
    """
    opened = Store.open(store)
    ledger = read_ledger(opened)
    runs = list_runs(opened)
    label_sets = (require_label_set(opened, name) for name in list_label_sets(opened))
    return StatusResult(
        store=opened.storage.location,
        space=opened.space,
        videos=ledger.counts(),
        video_seconds=sum(video.duration_seconds for video in ledger.stored.values()),
        shards=len(ledger.shards),
        damaged_shards=[shard_key(shard) for shard in ledger.damaged],
        models=[ModelStatus.of(card) for card in read_cards(opened)],
        label_sets=[LabelSetStatus(**label_set.model_dump()) for label_set in label_sets],
        prompts=list_prompts(opened),
        current=current_model(opened),
        last_refresh=find_run(opened, runs[-1]) if runs else None,
    )
