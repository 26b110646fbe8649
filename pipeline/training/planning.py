"""From the chosen videos and settings to a job."""

from typing import Literal

from localizer.learning.recipe import Recipe, RecipeName
from pipeline.schema.settings import Count, Rate, Seed, Settings
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard
from pipeline.store.store import Store
from pipeline.training.job import Job, TrainingVideo, TrainingVideos
from pipeline.training.presets import DEFAULT_PRESET, Preset, find_preset
from pipeline.training.selection import Labeled, Pool


class TrainingSettings(Settings):
    title = "Training"

    preset: str | None = None
    """thumos14, thumos14-web, fineaction, fineaction-web, activitynet or small."""
    recipe: RecipeName | None = None
    """paper trains and labels exactly as the paper does."""
    steps: Count | None = None
    """For each model that is trained, in place of the preset's epochs."""
    learning_rate: Rate | None = None
    """In place of the preset's."""
    batch_size: Count | None = None
    """Videos per step over all workers, in place of the preset's."""
    seed: Seed = 0
    """For the first weights, the order of the videos and the augmentation."""
    workers: Count | None = None
    """Training processes. Default: one a GPU, or one."""


FROM_SCRATCH = TrainingSettings(preset=DEFAULT_PRESET, recipe="default")


def _preset_for(settings: TrainingSettings, parent: ModelCard | None) -> tuple[str, Preset]:
    name = settings.preset or (parent.preset if parent else DEFAULT_PRESET)
    return name, find_preset(name, settings.recipe or (parent.recipe if parent else "default"))


def recipe_for(settings: TrainingSettings, parent: ModelCard | None, stage: int) -> Recipe:
    _, preset = _preset_for(settings, parent)
    overrides = settings.model_dump(
        include={"steps", "learning_rate", "batch_size"}, exclude_none=True
    )
    return (preset.stage2 if stage == 2 else preset.stage1).model_copy(update=overrides)


def plan_job(
    store: Store,
    ledger: Ledger,
    name: str,
    settings: TrainingSettings,
    labeled: Labeled,
    pool: Pool | None = None,
    parent: ModelCard | None = None,
    stage: Literal[1, 2] = 1,
) -> Job:
    """With a pool it is always stage 2."""
    preset_name, preset = _preset_for(settings, parent)
    segments = dict.fromkeys(pool.videos if pool else []) | labeled.segments
    videos = [
        TrainingVideo(ledger.stored[video].shard, video, ledger.stored[video].num_snippets, true)
        for video, true in segments.items()
    ]
    return Job(
        store=store,
        name=name,
        preset=preset_name,
        architecture=parent.architecture if parent else preset.architecture,
        suppression=parent.suppression if parent else preset.suppression,
        recipe=recipe_for(settings, parent, 2 if pool else stage),
        seed=settings.seed,
        parent=parent,
        subset=labeled.subset,
        base_classes=labeled.base_classes,
        annotated_videos=labeled.annotated,
        labels_per_second=labeled.labels_per_second,
        label_set=pool.label_set if pool else None,
        videos=TrainingVideos.of(videos),
        features=ledger.fingerprint_of(segments),
    )
