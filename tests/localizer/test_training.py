import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from localizer.learning.batches import Example, collate, random_crop
from localizer.learning.losses import quality_diou
from localizer.learning.losses.focal_diou import total_loss
from localizer.learning.mean_teacher import MeanTeacher, NotFinite
from localizer.learning.recipe import Recipe, Schedule
from localizer.model.architecture import Architecture
from localizer.model.points import assign_targets, pyramid_points
from tests.gpu_memory import scarce_gpu_memory
from tests.samples import CONVOLUTIONAL, random_model

RECIPE = Recipe(learning_rate=1e-3, warmup_epochs=5, main_epochs=20, batch_size=4, min_steps=300)
SCHEDULE = Schedule(40, 2, learning_rate=1e-2, teacher_decay=0.9, videos_per_worker=1)


def batch_with(segments):
    features = np.random.default_rng(0).normal(size=(64, 8))
    return collate([Example(features, np.array(segments).reshape(-1, 2))], 4)


def test_the_teacher_is_the_moving_average_of_the_student():
    trainer = MeanTeacher(random_model().requires_grad_(), total_loss, SCHEDULE)
    before = copy.deepcopy(trainer.teacher.state_dict())
    trainer.train_step(batch_with([10, 20]))
    for name, student in trainer.student.state_dict().items():
        expected = 0.9 * before[name] + 0.1 * student
        torch.testing.assert_close(trainer.teacher.state_dict()[name], expected)
    assert not torch.equal(trainer.student.offset_scales, before["offset_scales"])


@pytest.mark.parametrize("segments", [[10, 20], []])
@pytest.mark.parametrize(
    ("device", "dtype"),
    [("cpu", torch.float32), pytest.param("cuda", torch.bfloat16, marks=pytest.mark.cuda)],
)
def test_the_loss_falls(segments, device, dtype):
    trainer = MeanTeacher(random_model().requires_grad_().to(device), total_loss, SCHEDULE, dtype)
    # Times the running count of positives, which falls from 100 and would hide the fall.
    losses = [
        trainer.train_step(batch_with(segments)) * float(trainer.state_dict()["mean_positives"])
        for _ in range(40)
    ]
    assert losses[-1] < losses[0] / 2


def test_a_videos_loss_is_multiplied_by_its_weight():
    def loss(*weights):
        rng, segments = np.random.default_rng(0), np.array([[10.0, 20]])
        videos = [Example(rng.normal(size=(64, 8)), segments, weight) for weight in weights]
        trainer = MeanTeacher(random_model().requires_grad_(), total_loss, SCHEDULE)
        torch.manual_seed(0)
        return trainer.train_step(collate(videos, 4))

    assert loss(0.0, 0.0) == 0
    assert loss(1.0, 0.0) != pytest.approx(loss(0.0, 1.0))
    assert loss(1.0, 0.25) == pytest.approx(loss(1.0, 0.0) + 0.25 * loss(0.0, 1.0))


def batch_of(num_videos, num_snippets=64):
    rng = np.random.default_rng(0)
    videos = [
        Example(rng.normal(size=(num_snippets - index, 8)), np.array([[10.0, 20 + index]]))
        for index in range(num_videos)
    ]
    return collate(videos, 4)


def gradients(trainer):
    return torch.cat([weight.grad.flatten() for weight in trainer.student.parameters()])


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_running_out_of_memory_splits_the_batch_and_keeps_the_update(phase, monkeypatch):
    monkeypatch.setattr("localizer.model.layers.DROP_PATH", 0)
    roomy, tight = (
        MeanTeacher(random_model().requires_grad_(), total_loss, SCHEDULE) for _ in range(2)
    )
    tried = []

    def allocate(tensor):
        tried.append(len(tensor))
        if len(tensor) > 2:
            raise torch.OutOfMemoryError

    def hook(_, __, output):
        # The embedding comes last in the backward pass, when the other gradients are there.
        output.register_hook(allocate) if phase == "backward" else allocate(output)

    tight.student.embedding.register_forward_hook(hook)
    for _ in range(2):
        assert tight.train_step(batch_of(5)) == pytest.approx(roomy.train_step(batch_of(5)), 1e-4)
        torch.testing.assert_close(gradients(tight), gradients(roomy))
    assert tried == [5, 3, 2, 2, 1, 2, 2, 1]


def test_passes_by_length_give_the_update_of_one_padded_pass(monkeypatch):
    monkeypatch.setattr("localizer.model.layers.DROP_PATH", 0)
    rng, passes = np.random.default_rng(0), []
    videos = [Example(rng.normal(size=(n, 8)), np.array([[3.0, n - 4]])) for n in (21, 90, 17, 85)]
    padded, grouped = (
        MeanTeacher(random_model().requires_grad_(), total_loss, SCHEDULE) for _ in range(2)
    )
    expected = padded.train_step(collate(videos, 4))
    monkeypatch.setattr("localizer.model.shapes._PASS_COST", {"cpu": 16 * 10})
    grouped.student.register_forward_pre_hook(lambda _, inputs: passes.append(inputs[1].shape))
    assert grouped.train_step(collate(videos, 4)) == pytest.approx(expected, 1e-4)
    torch.testing.assert_close(gradients(grouped), gradients(padded))
    assert passes == [(2, 90), (2, 21)]


@pytest.mark.cuda
def test_a_full_gpu_gives_the_same_loss(monkeypatch):
    monkeypatch.setattr("localizer.model.layers.DROP_PATH", 0)
    wide, batch = Architecture(width=256, levels=4), batch_of(32, 2304)
    roomy, tight = (
        MeanTeacher(random_model(wide).requires_grad_().cuda(), total_loss, SCHEDULE)
        for _ in range(2)
    )
    expected = roomy.train_step(batch)
    with scarce_gpu_memory(2**30):
        assert tight.train_step(batch) == pytest.approx(expected, 1e-3)


def test_a_gradient_that_is_not_finite_changes_no_weight():
    trainer = MeanTeacher(random_model().requires_grad_(), total_loss, SCHEDULE)
    trainer.student.offset_scales.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(NotFinite, match="gradient is nan"):
        trainer.train_step(batch_of(1))
    torch.testing.assert_close(trainer.student.state_dict(), random_model().state_dict())


def test_few_videos_get_more_epochs_and_a_teacher_that_moves():
    few, many = RECIPE.schedule(12, 2), RECIPE.schedule(4000, 2)
    assert (few.steps, few.warmup_steps, few.teacher_decay) == (300, 60, 0.99)
    assert (many.steps, many.videos_per_worker, many.teacher_decay) == (25000, 2, 0.999)
    rates = [few.learning_rate_at(step) for step in (0, 59, 180, 300)]
    assert rates == pytest.approx([1e-3 / 60, 1e-3, 5e-4, 1e-8], rel=1e-4)


@given(st.integers(1, 300), st.integers(0, 999))
def test_a_crop_keeps_its_segment_on_the_same_features(length, seed):
    rng = np.random.default_rng(seed)
    start = rng.uniform(0, length - 1)
    segment = np.array([[start, min(length, start + rng.uniform(1, 40))]])
    features, segments, *_ = random_crop(Example(np.arange(length)[:, None], segment), 64, rng)
    assert round(0.9 * min(length, 64)) <= len(features) <= 64
    for kept in segments + features[0, 0]:
        np.testing.assert_allclose(kept, segment[0].clip(features[0, 0], features[-1, 0] + 1))
        assert np.diff(kept) >= np.diff(segment) / 2 - 1e-9


@given(st.floats(0, 400), st.floats(2.1, 400))
def test_positive_points_propose_their_segment(start, length):
    points = pyramid_points(800, 6)
    positive, offsets, _ = assign_targets(points, np.array([[start, start + length]]))
    proposed = points.positions[:, None] + offsets * points.strides[:, None] * [-1, 1]
    assert positive.any()
    np.testing.assert_allclose(proposed[positive] - [start, start + length], 0, atol=1e-3)


def test_a_guess_keeps_its_confidence_through_a_crop_and_is_learned_to_that_score(monkeypatch):
    monkeypatch.setattr("localizer.model.layers.DROP_PATH", 0)
    features = np.random.default_rng(0).normal(size=(64, 8))
    segments = np.array([[200.0, 210], [10.5, 16.5], [40.5, 46.5]])
    video = Example(features, segments, confidences=np.array([0.1, 0.9, 0.4]))
    batch = collate([random_crop(video, 64, np.random.default_rng(0))], 4)
    confidences = batch.confidences[batch.positive]
    assert confidences.unique().tolist() == pytest.approx([0.4, 0.9])
    model = random_model(CONVOLUTIONAL)
    schedule = Schedule(150, 2, learning_rate=1e-2, teacher_decay=0.9, videos_per_worker=1)
    trainer = MeanTeacher(model.requires_grad_(), quality_diou.total_loss, schedule)
    for _ in range(schedule.steps):
        trainer.train_step(batch)
    scores = model(batch.features, batch.valid).logits.sigmoid()[batch.positive]
    torch.testing.assert_close(scores, confidences, atol=0.15, rtol=0)
