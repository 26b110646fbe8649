"""Decoding many videos at once on a device gives what the loops over one video do."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from localizer.decoding import batched
from localizer.decoding.nms import Suppression, soft_nms, vote
from localizer.decoding.proposers import consensus, single_pass
from localizer.grid import SnippetGrid
from localizer.segments import Proposals
from tests.samples import random_model

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def random_candidates(rng, count):
    starts = rng.uniform(0, 100, count)
    return Proposals(
        np.stack([starts, starts + rng.uniform(1, 30, count)], 1), rng.random(count) ** 4
    )


@given(st.lists(st.integers(0, 60), min_size=1, max_size=4), st.integers(0, 999))
def test_soft_nms_voting_and_support_equal_the_loops(counts, seed):
    rng, cpu = np.random.default_rng(seed), torch.device("cpu")
    videos = [random_candidates(rng, count) for count in counts]
    views, limits = videos[::-1], rng.integers(1, 40, len(videos)).tolist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batched, "_PAIRS_AT_ONCE", 1000)
        found = batched.suppress(videos, limits, 0.3, 0.6, cpu)
        supports = batched.support(videos, views, cpu)
    for own, video, limit in zip(found, videos, limits, strict=True):
        kept, scores = soft_nms(video, limit, sigma=0.3)
        np.testing.assert_allclose(own.scores, scores)
        np.testing.assert_allclose(own.segments, vote(video.segments[kept], video, 0.6))
    for own, video, view in zip(supports, videos, views, strict=True):
        np.testing.assert_allclose(own, consensus.support(video.segments, view))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("proposer", [single_pass, consensus])
def test_a_model_that_decodes_on_its_device_proposes_the_same(proposer, device, monkeypatch):
    model, rng = random_model().to(device), np.random.default_rng(0)
    model.offset_head.output.bias += 2
    model.actionness_head.output.bias += 2
    videos = [rng.normal(size=(length, 8)) for length in (30, 75)]
    given = videos, SnippetGrid(), [4.4, 10.4], Suppression(max_proposals=20)
    expected = proposer.propose(model, *given)
    model.decodes_on_device = True
    monkeypatch.setattr("localizer.decoding.suppressing.soft_nms", None)
    for found, plain in zip(proposer.propose(model, *given), expected, strict=True):
        assert len(found) > 5
        np.testing.assert_allclose(found.scores, plain.scores, rtol=1e-6)
        np.testing.assert_allclose(found.segments, plain.segments, rtol=1e-6)
