"""The few fixed shapes that a GPU is shown, tried on CPU tensors."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from localizer.decoding.candidates import find_candidates
from localizer.learning.batches import Example, collate
from localizer.learning.losses.focal_diou import total_loss
from localizer.learning.mean_teacher import MeanTeacher
from localizer.model.shapes import inference_batches, padded_length
from tests.localizer.test_training import SCHEDULE, gradients
from tests.samples import random_model


def as_on_a_gpu(monkeypatch, model):
    """Gives the set of shapes that reach any of the model's layers from now on."""
    monkeypatch.setattr("localizer.model.shapes._FIXED_SHAPE_DEVICES", {"cpu"})
    seen = set()
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv1d | nn.Linear):
            layer.register_forward_pre_hook(lambda _, x, name=name: seen.add((name, x[0].shape)))
    return seen


def videos_of(*lengths):
    rng = np.random.default_rng(sum(lengths))
    return [Example(rng.normal(size=(n, 8)).astype("f"), np.array([[3.0, n / 2]])) for n in lengths]


def test_training_meets_no_new_shape_and_gives_the_same_update(monkeypatch):
    monkeypatch.setattr("localizer.model.layers.DROP_PATH", 0)
    plain, padded = (
        MeanTeacher(random_model().requires_grad_(), total_loss, SCHEDULE) for _ in range(2)
    )
    batch = collate(videos_of(41, 77), 4)
    expected = plain.train_step(batch)
    seen = as_on_a_gpu(monkeypatch, padded.student)
    assert padded.train_step(batch) == pytest.approx(expected, 1e-4)
    torch.testing.assert_close(gradients(padded), gradients(plain))
    after_one_step = set(seen)
    for lengths in [(9, 10), (288, 100), (201, 203)]:
        padded.train_step(collate(videos_of(*lengths), 4))
    assert seen == after_one_step != set()


def test_labeling_meets_no_new_shape_and_finds_the_same(monkeypatch):
    model = random_model()
    model.offset_head.output.bias += 2
    videos = [video.features for video in videos_of(7, 41, 300)]
    expected = find_candidates(model, videos)
    seen = as_on_a_gpu(monkeypatch, model)
    for found, plain in zip(find_candidates(model, videos), expected, strict=True):
        np.testing.assert_allclose(np.sort(found.scores), np.sort(plain.scores), rtol=1e-4)
        np.testing.assert_allclose(
            np.sort(found.segments, 0), np.sort(plain.segments, 0), atol=1e-3
        )
    after_one_call = set(seen)
    find_candidates(model, [video.features for video in videos_of(288, 9, 100, 55, 576, 400)])
    assert seen == after_one_call != set()


def test_the_presets_crops_have_four_lengths_on_a_gpu():
    assert {padded_length(n, "cuda") for n in range(1, 2305)} == {288, 576, 1152, 2304}
    assert padded_length(77, "cpu") == 77


@given(st.lists(st.integers(1, 70_000), min_size=2, max_size=80))
def test_on_a_gpu_each_length_has_one_batch_size_and_each_video_one_place(lengths):
    batches = inference_batches(lengths, 512, "cuda")
    assert sorted(video for batch in batches for video in batch.videos) == list(range(len(lengths)))
    assert len({batch[1:] for batch in batches}) == len({batch.length for batch in batches}) <= 9
    for videos, rows, length in batches:
        assert len(videos) <= rows
        assert all(lengths[video] <= length < max(289, 2 * lengths[video]) for video in videos)
