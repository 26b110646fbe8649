"""`train`: choose the videos, and run the job on Ray unless the store has its model."""

import time

from localizer.settings import RecipeName
from pipeline.annotations.idsets import read_id_set
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import read_split
from pipeline.errors import ActionmineError
from pipeline.formatting import counted
from pipeline.operations.support.arguments import (
    Count,
    File,
    Index,
    Location,
    Precision,
    Rate,
    Seed,
)
from pipeline.operations.support.opening import lease_on, read_ledger
from pipeline.operations.support.session import Result, operation, session
from pipeline.progress import SetProgress
from pipeline.repeating import every
from pipeline.stages.resources import plan_training
from pipeline.store.labels import require_label_set
from pipeline.store.models import ModelCard, check_new_name, find_model, name_taken, require_model
from pipeline.store.store import Store
from pipeline.training.job import Job
from pipeline.training.planning import JobSettings, plan_job
from pipeline.training.selection import select_labeled, select_pool


class TrainResult(Result):
    model: str
    trained: bool
    """False if the store had this very model already."""
    labeled_videos: int
    pseudo_labeled_videos: int
    steps: int
    workers: int
    final_loss: float
    seconds: float

    @classmethod
    def of(cls, card: ModelCard, trained: bool = False, seconds: float = 0.0) -> "TrainResult":
        run = card.training
        assert run
        return cls(
            model=card.name,
            trained=trained,
            labeled_videos=run.labeled_videos,
            pseudo_labeled_videos=run.pseudo_labeled_videos,
            steps=run.steps,
            workers=run.workers,
            final_loss=run.losses[-1][1],
            seconds=seconds,
        )

    def summary(self) -> str:
        videos = f"{self.labeled_videos:,} labeled"
        if self.pseudo_labeled_videos:
            videos += f" and {self.pseudo_labeled_videos:,} pseudo-labeled"
        if not self.trained:
            return f"Nothing to train: {self.model} has learned from these {videos} videos."
        return (
            f"Trained {self.model} on {videos} videos in {self.seconds:.0f} s: {self.steps:,} "
            f"steps on {counted(self.workers, 'worker')}, final loss {self.final_loss:.3f}."
        )


@operation
def train(
    *,
    store: Location,
    annotations: File,
    subset: str = "training",
    name: str,
    pseudo_labels: str | None = None,
    init: str | None = None,
    preset: str | None = None,
    recipe: RecipeName | None = None,
    split: File | None = None,
    split_index: Index | None = None,
    pool: File | None = None,
    pool_subset: str | None = None,
    pool_size: Count | None = None,
    steps: Count | None = None,
    learning_rate: Rate | None = None,
    batch_size: Count | None = None,
    seed: Seed = 0,
    workers: Count | None = None,
    precision: Precision = "auto",
) -> TrainResult:
    """Train a localizer: stage 1 on labeled videos, or stage 2 with pseudo-labels too.

    Args:
        store: A folder or an s3:// prefix.
        annotations: A JSON or CSV file, or THUMOS14's folder.
        subset: The labeled videos. Those of other subsets are never trained on.
        name: The new model's name.
        pseudo_labels: A label set, for stage 2.
        init: The model to start from. Default in stage 2: the one that made the pseudo-labels.
        preset: thumos14, thumos14-web, fineaction, fineaction-web, activitynet or small.
            Default: that of --init, or thumos14.
        recipe: paper trains exactly as the paper does. Default: that of --init, or default.
        split: Base and novel classes. Only videos of base classes keep their labels.
        split_index: Which split, if the file has several.
        pool: A list or annotations: use pseudo-labels only for its videos.
        pool_subset: Only this subset of --pool.
        pool_size: Use a fixed sample of this many unlabeled videos.
        steps: In place of the preset's epochs.
        learning_rate: In place of the preset's.
        batch_size: In place of the preset's. Videos per step over all workers.
        seed: For the first weights, the order of the videos and the augmentation.
        workers: Training processes. Default: one a GPU, or one.
        precision: auto uses bfloat16 where the hardware has it.
    """
    check_new_name(name)
    if (pool or pool_size) and not pseudo_labels:
        raise ActionmineError("--pool and --pool-size need --pseudo-labels.")
    if pool_subset and not pool:
        raise ActionmineError("--pool-subset needs --pool.")
    reporter = session().reporter
    opened = Store.open(store)
    with lease_on(opened, "models"):
        label_set = require_label_set(opened, pseudo_labels) if pseudo_labels else None
        init = init or (label_set.model if label_set else None)
        parent = require_model(opened, init) if init else None
        ledger = read_ledger(opened)
        labeled = select_labeled(
            ledger, read_annotations(annotations), subset, read_split(split, split_index)
        )
        reporter.say("\n".join(labeled.notes))
        unlabeled = None
        if label_set:
            wanted = read_id_set(pool, pool_subset) if pool else None
            unlabeled = select_pool(opened, ledger, label_set, labeled.barred, wanted, pool_size)
            if not unlabeled.videos:
                raise ActionmineError(unlabeled.describe())
            reporter.say(unlabeled.describe())
        settings = JobSettings(preset, steps, learning_rate, batch_size, seed, precision, recipe)
        return run_job(
            plan_job(opened, ledger, name, settings, labeled, unlabeled, parent), workers
        )


def run_job(job: Job, workers: int | None) -> TrainResult:
    started = time.perf_counter()
    is_new = find_model(job.store, job.name) is None
    if is_new:
        _train(job, workers)
    card = require_model(job.store, job.name)
    if card.training is None or card.training.fingerprint != job.fingerprint:
        raise name_taken(job.name)
    return TrainResult.of(card, is_new, time.perf_counter() - started)


def _train(job: Job, requested_workers: int | None) -> None:
    reporter, cluster = session()
    workers = plan_training(cluster.nodes(), requested_workers)
    steps = job.recipe.schedule(len(job.videos), workers.count).steps
    cluster.require_visible(job.store.storage)
    with cluster.running():
        from pipeline.stages.shared import shared_meter
        from pipeline.stages.train import train_on_ray

        reporter.say(f"Training {job.name} for {steps:,} steps with {workers.describe()}.")
        with (
            shared_meter(job.store, "train") as meter,
            reporter.progress("train", steps, "steps") as set_progress,
            every(1.0, lambda: _show(job, set_progress)),
        ):
            train_on_ray(job, workers, cluster.scratch, meter)


def _show(job: Job, set_progress: SetProgress) -> None:
    if progress := job.read_progress():
        set_progress(progress.step, f"loss {progress.loss:.3f}")
