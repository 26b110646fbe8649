"""`status`: show what a store holds."""

from pipeline.commands.decorator import command
from pipeline.loop.project import readable_project
from pipeline.messages.formatting import counted, tally
from pipeline.research.prompts.stored import list_prompts
from pipeline.schema.records import Result
from pipeline.schema.settings import Location
from pipeline.steps.detection.quality import UNCHECKED, Quality, quality_of
from pipeline.store.history import RefreshRun, find_run, last_trained, list_runs
from pipeline.store.labels import list_label_sets, readable_label_set
from pipeline.store.ledger import read_ledger
from pipeline.store.models import (
    HoldoutScore,
    ModelCard,
    check_weights,
    read_cards,
    readable_pointer,
)
from pipeline.store.other_streams import OtherStreams
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel


class ModelStatus(Result):
    """Describes one model."""

    name: str
    stream: str | None
    """The stream that it reads."""
    preset: str
    parent: str | None
    steps: int | None
    """An imported checkpoint has no count of steps."""
    score: HoldoutScore | None
    """Its score on the held-out videos of the current model's score, or else its latest one."""
    had_no_labels: bool
    comparable: bool
    """Whether that score is on the same videos as the current model's."""

    @classmethod
    def of(cls, store: Store, card: ModelCard, holdout: str | None) -> "ModelStatus":
        latest = next(reversed(card.scores.values()), None)
        return cls(
            name=card.name,
            stream=store.manifest.name_of(card.space),
            preset=card.preset,
            parent=card.training.parent if card.training else None,
            steps=card.training.steps if card.training else None,
            score=card.scores.get(holdout or "", latest),
            had_no_labels=card.had_no_labels,
            comparable=holdout in card.scores,
        )

    def summary(self) -> str:
        parts = [self.name, self.preset, f"{self.steps:,} steps" if self.steps else "imported"]
        if self.had_no_labels:
            parts[1] += " with no labels"
        if self.parent:
            parts[-1] += f" from {self.parent}"
        if self.score:
            caveat = "" if self.comparable else " (another holdout: not comparable)"
            by_name = self.score.named
            named = f" and mAP {by_name.average:.1f}" if by_name and by_name.known_classes else ""
            parts.append(
                f"average AP {self.score.average:.1f}{named} on {self.score.subset}{caveat}"
            )
        else:
            parts.append("unchecked")
        return ", ".join(parts)


class StreamStatus(Result):
    """Describes one stream of features."""

    name: str
    is_main: bool
    space: FeatureSpace
    videos: int
    lacking: int
    """The videos that only other streams have."""

    def summary(self) -> str:
        lacking = f", {self.lacking:,} lacking" if self.lacking else ""
        return f"{counted(self.videos, 'video')}{lacking}: {self.space.describe()}"


class LabelSetStatus(Result):
    """Describes one label set."""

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
    """Describes what a store holds."""

    store: str
    space: FeatureSpace
    """The space of the main stream, which `videos`, `video_seconds` and `shards` describe too."""
    streams: list[StreamStatus]
    videos: dict[str, int]
    """Counts each video once: under `ok`, `downloaded`, `removed`, or its latest failure's
    reason."""
    video_seconds: float
    shards: int
    damaged_shards: list[str]
    """The shards whose small columns cannot be read. Their videos are not counted."""
    damaged_files: list[str]
    """Records that were left out, and the current model's weights if they are damaged."""
    models: list[ModelStatus]
    label_sets: list[LabelSetStatus]
    prompts: list[str]
    current: str | None
    quality: Quality | None
    """The precision and recall of the current model's hits on held-out labels, if known."""
    last_refresh: RefreshRun | None
    kept: list[str]
    """The flags that the store was last given, with which a refresh goes on."""

    def summary(self) -> str:
        hours = f"{self.video_seconds / 3600:,.2f} h in {counted(self.shards, 'shard')}"
        features = [("features", self.space.describe())]
        models = [model.summary() for model in self.models]
        if len(self.streams) > 1:
            features = [
                ("stream", f"{one.name}{' (main)' if one.is_main else ''}, {one.summary()}")
                for one in self.streams
            ]
            models = [f"{model.summary()}, reads {model.stream}" for model in self.models]
        quality = self.quality.table() if self.quality else UNCHECKED
        lines = [
            ("store", self.store),
            *features,
            ("videos", f"{tally(self.videos)} ({hours})"),
            *(("model", model) for model in models),
            *(("labels", label_set.summary()) for label_set in self.label_sets),
            *(("prompts", name) for name in self.prompts),
            ("current", self.current or "none; `actionmine refresh` sets it"),
            *(("hits", line) for line in quality.splitlines() if self.current),
            *([("keeps", "; ".join(self.kept))] if self.kept else []),
            *(("damaged", key) for key in self.damaged_shards + self.damaged_files),
            *([("refresh", self.last_refresh.summary())] if self.last_refresh else []),
        ]
        return "\n".join(f"{topic:9} {text}" for topic, text in lines)


@command
def status(*, store: Location) -> StatusResult:
    """Show a store's streams, videos, models and label sets.

    Args:
        store: A folder or an s3:// prefix.
    """
    opened = Store.open(store)
    streams = [(stream, read_ledger(stream)) for stream in opened.each_stream()]
    ledger = OtherStreams(streams[1:]).share_unfinished(streams[0][1])
    encoded = len(OtherStreams(streams).stored)
    runs = list_runs(opened)
    last_refresh = find_run(opened, runs[-1]) if runs else None
    label_sets = list(
        filter(None, (readable_label_set(opened, n) for n in list_label_sets(opened)))
    )
    cards, pointer = read_cards(opened), readable_pointer(opened)
    current = [card for card in cards if pointer and card.name == pointer.model]
    for card in current:
        check_weights(opened, card)
    quality = quality_of(StoredModel(opened, current[0], is_lenient=True)) if current else None
    # Read only so that damage to it is named.
    last_trained(opened)
    project = readable_project(opened)
    holdout = next((key for card in current + cards[::-1] for key in reversed(card.scores)), None)
    return StatusResult(
        store=opened.storage.location,
        space=opened.space,
        streams=[
            StreamStatus(
                name=stream.stream,
                is_main=stream.is_main,
                space=stream.space,
                videos=len(its.stored),
                lacking=encoded - len(its.stored),
            )
            for stream, its in streams
            if stream.stream
        ],
        videos=ledger.counts(),
        video_seconds=sum(video.duration_seconds for video in ledger.stored.values()),
        shards=len(ledger.shards),
        damaged_shards=[
            stream.shard_key(shard) for stream, its in streams for shard in its.damaged
        ],
        damaged_files=sorted(opened.passed_over),
        models=[ModelStatus.of(opened, card, holdout) for card in cards],
        label_sets=[LabelSetStatus(**label_set.model_dump()) for label_set in label_sets],
        prompts=list_prompts(opened),
        current=pointer.model if pointer else None,
        quality=quality,
        last_refresh=last_refresh,
        kept=list(project.describe().values()) if project else [],
    )
