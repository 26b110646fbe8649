"""Every array that ActionFormer's own code computed from the reference checkpoint."""

from functools import partial

import numpy as np
import pytest
import torch

from localizer.decoding.nms import Suppression, soft_nms, vote
from localizer.decoding.proposers.single_pass import propose
from localizer.grid import SnippetGrid
from localizer.learning.losses.focal_diou import diou_loss, focal_loss
from localizer.model.architecture import Architecture
from localizer.model.conversion import convert_weights
from localizer.model.localizer import build_localizer
from localizer.model.points import assign_targets, pyramid_points
from localizer.segments import Proposals

assert_close = partial(np.testing.assert_allclose, atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def forward(data):
    return dict(np.load(data / "actionformer/forward.npz"))


@pytest.fixture(scope="module")
def suppression(data):
    return dict(np.load(data / "actionformer/soft_nms.npz"))


@pytest.fixture(scope="module")
def model(data):
    checkpoint = torch.load(data / "actionformer/epoch_035.pth.tar", weights_only=True)
    model = build_localizer(24, Architecture(width=32, attention_window=9))
    model.load_state_dict(convert_weights(checkpoint["state_dict_ema"]))
    return model.eval().requires_grad_(False)


@pytest.fixture(scope="module")
def inputs(forward):
    return torch.from_numpy(forward["features"])[None], torch.ones(1, 768, dtype=torch.bool)


def test_pyramid(model, inputs, forward):
    assert_close(model.pyramid(*inputs)[0][0][0], forward["pyramid_level0"])


def test_heads(model, inputs, forward):
    predictions = model(*inputs)
    assert_close(predictions.logits[0], forward["logits"])
    assert_close(predictions.offsets[0], forward["offsets"])


def test_targets(forward):
    targets = assign_targets(pyramid_points(768, 6), forward["truth_snippets"])
    assert (targets.positive == forward["target_positive"]).all()
    assert_close(targets.offsets, forward["target_offsets"])


def test_losses(model, inputs, forward):
    predictions = model(*inputs)
    positive = torch.from_numpy(forward["target_positive"])
    targets = torch.from_numpy(forward["target_offsets"])
    assert_close(focal_loss(predictions.logits[0], positive).sum(), forward["focal_loss_sum"])
    regression = diou_loss(predictions.offsets[0, positive], targets[positive])
    assert_close(regression.sum(), forward["diou_loss_sum"])


def test_proposals(model, forward):
    grid = SnippetGrid()
    (proposals,) = propose(
        model, [forward["features"]], grid, [grid.duration_seconds(768)], Suppression()
    )
    assert_close(proposals.segments, forward["proposal_seconds"])
    assert_close(proposals.scores, forward["proposal_scores"])


def test_soft_nms_and_voting(suppression):
    candidates = Proposals(suppression["segments"], suppression["scores"])
    kept, scores = soft_nms(candidates, 200)
    assert_close(candidates.segments[kept], suppression["kept_segments"])
    assert_close(scores, suppression["kept_scores"])
    # The reference was summed in float32, whose last two bits at position 600 exceed 1e-4.
    voted = vote(candidates.segments[kept], candidates)
    assert_close(voted, suppression["voted_segments"], rtol=2 * np.finfo(np.float32).eps)


def test_soft_nms_per_class(suppression):
    candidates = Proposals(suppression["segments"], suppression["scores"])
    kept, scores = soft_nms(candidates, 200, suppression["labels"])
    assert_close(candidates.segments[kept], suppression["per_class_segments"])
    assert_close(scores, suppression["per_class_scores"])
    assert (suppression["labels"][kept] == suppression["per_class_labels"]).all()
