"""Makes a training job from the chosen videos and settings."""

from collections.abc import Sequence
from typing import Literal

from pipeline.annotations.dataset import times_and_labels
from pipeline.schema.records import fingerprint
from pipeline.steps.training.job import Job, TrainingVideo, TrainingVideos
from pipeline.steps.training.selection import Labeled, Pool
from pipeline.steps.training.settings import TrainingSettings
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard
from pipeline.store.presets import Preset
from pipeline.store.store import Store


def plan_job(
    store: Store,
    ledger: Ledger,
    name: str,
    settings: TrainingSettings,
    labeled: Labeled,
    pool: Pool | None = None,
    parent: ModelCard | None = None,
    stage: Literal[1, 2] = 1,
    preset: Preset | None = None,
    other_streams: Sequence[str] = (),
) -> Job:
    """A job with a pool is always of stage 2. The preset defaults to that of the settings.

    Only the timeline learns from `other_streams`, from points, and from the videos of the pool that
    have no pseudo-label. They still make another model, so that the gate compares it with the one
    before.
    """
    preset = preset or settings.preset_for(parent)
    segments = dict.fromkeys(pool.videos if pool else []) | labeled.segments
    videos = [
        TrainingVideo(ledger.stored[video].shard, video, ledger.stored[video].num_snippets, true)
        for video, true in segments.items()
    ]
    points = sorted((video, times_and_labels(own)) for video, own in labeled.points.items())
    extras = [fingerprint(points, other_streams)] if points or other_streams else []
    co_trained = sorted(set(pool.candidates) - set(pool.videos)) if pool and other_streams else []
    extras += [fingerprint(co_trained)] if co_trained else []
    return Job(
        store=store,
        name=name,
        preset=preset,
        architecture=settings.architecture_for(preset, parent),
        suppression=parent.suppression if parent else preset.suppression,
        recipe=settings.recipe_for(preset, 2 if pool else stage),
        seed=settings.seed,
        parent=parent,
        annotations=labeled.source,
        subset=labeled.subset,
        base_classes=labeled.base_classes,
        annotated_videos=labeled.annotated,
        label_set=pool.label_set if pool else None,
        videos=TrainingVideos.of(videos),
        features=[*ledger.fingerprint_of(segments), *extras],
        undecided=labeled.undecided,
    )
