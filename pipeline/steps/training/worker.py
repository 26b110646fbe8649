"""Runs one worker's part of a training job. The first worker also writes to the store."""

import io
import time
import zipfile
from collections import deque
from contextlib import closing, suppress
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from localizer.learning.mean_teacher import FailedStep, MeanTeacher, NotFinite, Outcome
from localizer.learning.recipe import Recipe, Schedule
from localizer.model.localizer import Localizer, build_localizer
from localizer.settings import load_part
from pipeline.hardware.devices import localizer_dtype, takes_fast_paths
from pipeline.schema.records import product_version
from pipeline.steps.meter import Meter, working
from pipeline.steps.training.curves import Curves
from pipeline.steps.training.job import HopelessJob, Job, Progress
from pipeline.steps.training.measurements import fitted_suppression, known_footage, usual_best_score
from pipeline.steps.training.stream import stream_batches
from pipeline.store.models import ModelCard, PseudoLabelSource, TrainingRun, add_model, digest_of
from pipeline.store.weights import load_localizer, serialize_weights

CHECKPOINT_SECONDS = 300.0
# This is also how soon a request for a checkpoint is found. `ray job stop` allows 3 s.
_PROGRESS_SECONDS = 1.0
_LOSS_POINTS = 100
_RECENT_STEPS = 20


def train_model(
    job: Job,
    device: torch.device,
    rank: int = 0,
    num_workers: int = 1,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    meter: Meter | None = None,
    precision: str = "auto",
) -> MeanTeacher:
    """Trains from the job's last checkpoint, if any, and adds the model to the store."""
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    trainer = _trainer_for(job, device, num_workers, precision)
    schedule, storage = trainer.schedule, job.store.storage
    losses = _resume(trainer, job, num_workers)
    meter = meter or Meter()
    if rank == 0:
        videos_per_step = schedule.videos_per_worker * num_workers
        meter.plan("train", num_workers, (schedule.steps - trainer.step) * videos_per_step)

    curves = Curves(job.store, job.name, schedule, trainer.step)
    space, unread = job.store.space, deque[tuple[Outcome, list[str]]]()
    last_progress = last_checkpoint = time.monotonic()
    with closing(stream_batches(job, schedule, rank, num_workers, trainer.step)) as batches:
        while trainer.step < schedule.steps:
            ids, batch = next(batches)
            # The step gives the seed, so that a resumed run draws what an undisturbed one would.
            torch.manual_seed(hash((job.seed, rank, trainer.step)))
            with working(meter, "train") as work:
                unread.append((trainer.start_step(batch), ids))
                work.videos, work.bytes = len(batch.valid), batch.features.nbytes
                work.video_seconds = int(batch.valid.sum()) * space.stride / space.fps
            # One step stays under way, so that a GPU has work while the host prepares the next.
            under_way = 1 if trainer.replays and trainer.step < schedule.steps else 0
            while len(unread) > under_way:
                outcome, ids = unread.popleft()
                try:
                    losses.append(outcome.loss())
                except FailedStep as failure:
                    raise _explain(failure, len(losses) + 1, ids, num_workers) from None
            now, is_requested = time.monotonic(), False
            if rank == 0 and losses and now - last_progress >= _PROGRESS_SECONDS:
                last_progress = now
                progress = Progress(step=trainer.step, loss=float(np.mean(losses[-_RECENT_STEPS:])))
                job.store.put_record(job.progress_key, progress)
                meter.note_loss(progress.loss)
                curves.write_if_due(losses)
                is_requested = storage.read(job.checkpoint_request_key) is not None
            if is_requested or (rank == 0 and now - last_checkpoint >= checkpoint_seconds):
                last_checkpoint = now
                # A step that has failed is not saved. All workers raise for it together, later.
                with suppress(FailedStep):
                    so_far = losses + [outcome.loss() for outcome, _ in unread]
                    curves.write(so_far)
                    job.store.check_lease()
                    storage.put(job.checkpoint_key(num_workers), _checkpoint(trainer, so_far))
            if is_requested:
                storage.delete(job.checkpoint_request_key)
    if rank == 0:
        curves.write(losses)
        weights = serialize_weights(trainer.teacher.state_dict(), known_footage(job))
        card = _card(job, trainer, num_workers, losses, digest_of(weights))
        add_model(job.store, card, weights, [*job.inherited, *(video.id for video in job.videos)])
        meter.note_loss(float(np.mean(losses[-_RECENT_STEPS:])))
        job.delete_working_files()
    return trainer


def new_trainer(
    student: Localizer, recipe: Recipe, schedule: Schedule, device: torch.device, precision: str
) -> MeanTeacher:
    dtype = localizer_dtype(device, precision, student.architecture.width)
    loss = load_part("learning.losses", recipe.loss).total_loss
    return MeanTeacher(
        student.to(device), loss, schedule, dtype, takes_fast_paths(device, precision)
    )


def _trainer_for(job: Job, device: torch.device, num_workers: int, precision: str) -> MeanTeacher:
    torch.manual_seed(job.seed)
    if job.parent:
        student = load_localizer(job.store, job.parent)
    else:
        student = build_localizer(job.store.space.dimension, job.architecture)
    schedule = job.recipe.schedule(len(job.videos), num_workers)
    return new_trainer(student, job.recipe, schedule, device, precision)


def _explain(failure: FailedStep, step: int, ids: list[str], num_workers: int) -> HopelessJob:
    # Every worker uses the same words, since the user sees the error of any one of them.
    everyones = [ids] * num_workers
    if num_workers > 1:
        dist.all_gather_object(everyones, ids)
    videos = ", ".join(sorted({video for rank in failure.ranks for video in everyones[rank]}))
    advice = "Stop other programs that use it, or use a larger GPU or a smaller --preset."
    if isinstance(failure, NotFinite):
        advice = "Try a lower --learning-rate or --precision float32."
    return HopelessJob(f"{failure} at step {step}, on {videos}. {advice}")


def _resume(trainer: MeanTeacher, job: Job, num_workers: int) -> list[float]:
    """Loads the checkpoint, if there is one, and gives the losses up to it."""
    key = job.checkpoint_key(num_workers)
    saved = job.store.storage.read(key)
    if saved is None:
        return []
    try:
        # torch does not look at the checksums, and would load changed weights.
        if zipfile.ZipFile(io.BytesIO(saved)).testzip():
            raise zipfile.BadZipFile
        checkpoint = torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True)
        trainer.load_state_dict(checkpoint["trainer"])
        return checkpoint["losses"].tolist()
    except (torch.OutOfMemoryError, MemoryError):
        raise
    # Damaged bytes can raise nearly any type.
    except Exception as error:
        raise HopelessJob(
            f"The checkpoint {job.store.storage.location}/{key} is damaged. "
            f"After {job.store.repair_command(key)}, training starts anew."
        ) from error


def _checkpoint(trainer: MeanTeacher, losses: list[float]) -> bytes:
    state: dict[str, Any] = {"trainer": trainer.state_dict(), "losses": torch.tensor(losses)}
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def _card(
    job: Job, trainer: MeanTeacher, num_workers: int, losses: list[float], digest: str
) -> ModelCard:
    spans = np.array_split(np.arange(len(losses)), min(_LOSS_POINTS, len(losses)))
    values = np.array(losses)
    labels = job.label_set
    source = None
    if labels:
        source = PseudoLabelSource(
            label_set=labels.name, model=labels.model, threshold=labels.threshold
        )
    suppression = fitted_suppression(job)
    run = TrainingRun(
        fingerprint=job.fingerprint,
        recipe=job.recipe,
        seed=job.seed,
        parent=job.parent.name if job.parent else None,
        subset=job.subset,
        base_classes=job.base_classes,
        annotated_videos=job.annotated_videos,
        best_score=usual_best_score(job, trainer.teacher, suppression),
        pseudo_labels=source,
        labeled_videos=job.num_labeled,
        pseudo_labeled_videos=len(job.videos) - job.num_labeled,
        shards=sorted({video.shard for video in job.videos}),
        workers=num_workers,
        steps=trainer.step,
        teacher_decay=trainer.schedule.teacher_decay,
        losses=[(int(span[-1]) + 1, round(float(values[span].mean()), 5)) for span in spans],
        version=product_version(),
        annotations=job.annotations,
    )
    return ModelCard(
        name=job.name,
        weights_digest=digest,
        streams={job.store.stream: job.store.space},
        architecture=job.architecture,
        suppression=suppression,
        preset=job.preset.name,
        training=run,
    )
