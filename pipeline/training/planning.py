"""From the chosen videos and settings to a job."""

from typing import Literal, NamedTuple

from localizer.settings import RecipeName
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard
from pipeline.store.store import Store
from pipeline.training.job import Job
from pipeline.training.presets import DEFAULT_PRESET, find_preset
from pipeline.training.selection import Labeled, Pool
from pipeline.training.videos import TrainingVideo, TrainingVideos


class JobSettings(NamedTuple):
    """The user's choices. None leaves a value to the preset."""

    preset: str | None = None
    steps: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    seed: int = 0
    precision: str = "auto"
    recipe: RecipeName | None = None


def plan_job(
    store: Store,
    ledger: Ledger,
    name: str,
    settings: JobSettings,
    labeled: Labeled,
    pool: Pool | None = None,
    parent: ModelCard | None = None,
    stage: Literal[1, 2] = 1,
) -> Job:
    """With a pool it is always stage 2."""
    preset_name = settings.preset or (parent.preset if parent else DEFAULT_PRESET)
    preset = find_preset(preset_name, settings.recipe or (parent.recipe if parent else "default"))
    recipe = preset.stage2 if pool or stage == 2 else preset.stage1
    overrides = {
        field: value
        for field in ("steps", "learning_rate", "batch_size")
        if (value := getattr(settings, field)) is not None
    }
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
        recipe=recipe.model_copy(update=overrides),
        seed=settings.seed,
        precision=settings.precision,
        parent=parent,
        subset=labeled.subset,
        base_classes=labeled.base_classes,
        annotated_videos=labeled.barred.ids,
        labels_per_second=labeled.labels_per_second,
        label_set=pool.label_set if pool else None,
        videos=TrainingVideos.of(videos),
    )
