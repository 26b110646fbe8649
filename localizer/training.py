"""The training step: a student, its optimizer, and the teacher that averages it."""

import copy
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn

from localizer.batches import Batch
from localizer.losses import diou_loss, focal_loss
from localizer.model import Localizer
from localizer.settings import Schedule

_WEIGHT_DECAY = 0.05
_MAX_GRADIENT_NORM = 1.0
_POSITIVES_MOMENTUM = 0.9
_INITIAL_POSITIVES = 100.0


class MeanTeacher:
    """Trains `student`, across the process group if there is one. `teacher` is the result."""

    def __init__(
        self, student: Localizer, schedule: Schedule, dtype: torch.dtype = torch.float32
    ) -> None:
        self.student = student.train()
        self.schedule = schedule
        self.step = 0
        self._dtype = dtype
        self._device = student.offset_scales.device
        self._num_workers = dist.get_world_size() if dist.is_initialized() else 1
        self._forward: nn.Module = student
        if self._num_workers > 1:
            self._forward = DistributedDataParallel(student)
        # Copied after the wrapper has given every worker the same student.
        self.teacher = copy.deepcopy(student).eval().requires_grad_(False)
        self._average = get_ema_multi_avg_fn(schedule.teacher_decay)
        self._mean_positives = torch.tensor(_INITIAL_POSITIVES, device=self._device)
        self._student_weights = list(student.parameters())
        self._teacher_weights = list(self.teacher.parameters())
        # Only convolution and linear weights have more than one axis.
        matrices = [weight for weight in self._student_weights if weight.ndim > 1]
        others = [weight for weight in self._student_weights if weight.ndim <= 1]
        self._optimizer = torch.optim.AdamW(
            [
                {"params": matrices, "weight_decay": _WEIGHT_DECAY},
                {"params": others, "weight_decay": 0.0},
            ],
            fused=True,
        )

    def train_step(self, batch: Batch) -> float:
        """One update from this worker's part of the batch. Returns the loss of the whole batch."""
        batch = batch.to(self._device)
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            logits, offsets, valid = self._forward(batch.features, batch.valid)
        positive, weights = batch.positive, batch.weights[:, None].expand_as(valid)
        regression = diou_loss(offsets[positive], batch.offsets[positive])
        loss = (weights * focal_loss(logits, positive))[valid].sum()
        loss = loss + (weights[positive] * regression).sum()

        totals = torch.stack([positive.sum(), loss.detach()])
        if self._num_workers > 1:
            dist.all_reduce(totals)
        self._mean_positives.lerp_(totals[0].clamp(min=1), 1 - _POSITIVES_MOMENTUM)

        self._optimizer.zero_grad()
        # Gradients are averaged over the workers, but the loss is a sum over the whole batch.
        (loss * self._num_workers / self._mean_positives).backward()
        nn.utils.clip_grad_norm_(self._student_weights, _MAX_GRADIENT_NORM, foreach=True)
        for group in self._optimizer.param_groups:
            group["lr"] = self.schedule.learning_rate_at(self.step)
        self._optimizer.step()
        self._average(self._teacher_weights, self._student_weights, None)
        self.step += 1
        return float(totals[1] / self._mean_positives)

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "student": self.student.state_dict(),
            "teacher": self.teacher.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "mean_positives": self._mean_positives,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.student.load_state_dict(state["student"])
        self.teacher.load_state_dict(state["teacher"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._mean_positives.copy_(state["mean_positives"])
