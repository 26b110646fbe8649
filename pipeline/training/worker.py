"""One worker's part of a training job. The first worker also writes to the store."""

import io
import math
import time
from contextlib import closing
from typing import Any

import numpy as np
import torch

from localizer.model import Localizer
from localizer.training import MeanTeacher
from pipeline.devices import localizer_dtype
from pipeline.errors import ActionmineError, some_of
from pipeline.inference.weights import load_localizer, serialize_weights
from pipeline.store.models import ModelCard, PseudoLabelSource, TrainingRun, add_model, digest_of
from pipeline.training.job import Job, Progress
from pipeline.training.stream import stream_batches

CHECKPOINT_SECONDS = 300.0
_PROGRESS_SECONDS = 2.0
_LOSS_POINTS = 100


def train_model(
    job: Job,
    device: torch.device,
    rank: int = 0,
    num_workers: int = 1,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
) -> MeanTeacher:
    """Trains from the job's last checkpoint, if any, and adds the model to the store."""
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    trainer = _new_trainer(job, device, num_workers)
    schedule, storage = trainer.schedule, job.store.storage
    losses: list[float] = []
    if saved := storage.read(job.checkpoint_key(num_workers)):
        checkpoint = torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True)
        trainer.load_state_dict(checkpoint["trainer"])
        losses = checkpoint["losses"].tolist()

    last_progress = last_checkpoint = time.monotonic()
    with closing(stream_batches(job, schedule, rank, num_workers, trainer.step)) as batches:
        while trainer.step < schedule.steps:
            ids, batch = next(batches)
            # Seeded by the step, so that a resumed run draws what an undisturbed one would.
            torch.manual_seed(hash((job.seed, rank, trainer.step)))
            losses.append(trainer.train_step(batch))
            if not math.isfinite(losses[-1]):
                raise ActionmineError(
                    f"The loss is {losses[-1]} at step {trainer.step}, on {some_of(ids)}. "
                    "Try a lower --learning-rate or --precision float32."
                )
            now = time.monotonic()
            if rank == 0 and now - last_progress >= _PROGRESS_SECONDS:
                last_progress = now
                progress = Progress(step=trainer.step, loss=float(np.mean(losses[-20:])))
                job.store.put_record(job.progress_key, progress)
            if rank == 0 and now - last_checkpoint >= checkpoint_seconds:
                last_checkpoint = now
                storage.put(job.checkpoint_key(num_workers), _checkpoint(trainer, losses))
    if rank == 0:
        weights = serialize_weights(trainer.teacher.state_dict())
        card = _card(job, trainer, num_workers, losses, digest_of(weights))
        add_model(job.store, card, weights)
        job.delete_working_files()
    return trainer


def _new_trainer(job: Job, device: torch.device, num_workers: int) -> MeanTeacher:
    torch.manual_seed(job.seed)
    if job.parent:
        student = load_localizer(job.store, job.parent)
    else:
        student = Localizer(job.store.space.dimension, job.architecture)
    schedule = job.recipe.schedule(len(job.videos), num_workers)
    dtype = localizer_dtype(device, job.precision, job.architecture.width)
    return MeanTeacher(student.to(device), schedule, dtype)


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
    run = TrainingRun(
        fingerprint=job.fingerprint,
        recipe=job.recipe,
        seed=job.seed,
        parent=job.parent.name if job.parent else None,
        subset=job.subset,
        base_classes=job.base_classes,
        annotated_videos=job.annotated_videos,
        labels_per_second=job.labels_per_second,
        pseudo_labels=source,
        labeled_videos=job.num_labeled,
        pseudo_labeled_videos=len(job.videos) - job.num_labeled,
        shards=sorted({video.shard for video in job.videos}),
        workers=num_workers,
        steps=trainer.step,
        teacher_decay=trainer.schedule.teacher_decay,
        losses=[(int(span[-1]) + 1, round(float(values[span].mean()), 5)) for span in spans],
    )
    return ModelCard(
        name=job.name,
        weights_digest=digest,
        space=job.store.space,
        architecture=job.architecture,
        preset=job.preset,
        training=run,
    )
