"""From the chosen videos and settings to a job."""

from typing import Literal

from localizer.learning.recipe import RecipeName
from pipeline.schema.settings import Count, Rate, Seed, Settings
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard
from pipeline.store.store import Store
from pipeline.training.job import Job, TrainingVideo, TrainingVideos
from pipeline.training.presets import DEFAULT_PRESET, find_preset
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
    preset_name = settings.preset or (parent.preset if parent else DEFAULT_PRESET)
    preset = find_preset(preset_name, settings.recipe or (parent.recipe if parent else "default"))
    recipe = preset.stage2 if pool or stage == 2 else preset.stage1
    overrides = settings.model_dump(
        include={"steps", "learning_rate", "batch_size"}, exclude_none=True
    )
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
        recipe=recipe.model_copy(update=overrides),
        seed=settings.seed,
        parent=parent,
        subset=labeled.subset,
        base_classes=labeled.base_classes,
        annotated_videos=labeled.barred.ids,
        labels_per_second=labeled.labels_per_second,
        label_set=pool.label_set if pool else None,
        videos=TrainingVideos.of(videos),
    )
