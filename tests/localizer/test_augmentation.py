import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localizer.learning.augmentation import FeatureStatistics, perturb, stretched_crop
from localizer.learning.batches import Example
from localizer.learning.recipe import Augmentation


@given(st.integers(30, 400), st.integers(0, 999))
def test_a_stretched_segment_stays_on_its_features(length, seed):
    rng = np.random.default_rng(seed)
    start = rng.uniform(2, length - 14)
    segment = np.array([[start, start + 10]])
    features, segments, *_ = stretched_crop(
        Example(np.arange(length)[:, None], segment), 64, Augmentation(), rng
    )
    assert len(features) <= 64
    (kept,) = segments
    if kept[0] > 0 and kept[1] < len(features) - 1:
        shown = np.interp(kept, np.arange(len(features)), features[:, 0])
        np.testing.assert_allclose(shown, segment[0], atol=1e-3)
        assert 0.64 < np.diff(kept) / 10 < 1.52


def test_the_speeds_vary_and_one_snippet_survives():
    rng = np.random.default_rng(0)
    video = Example(np.ones((100, 2)), np.array([[40.0, 60]]))
    lengths = [
        np.diff(stretched_crop(video, 500, Augmentation(), rng).segments)[0, 0] for _ in range(100)
    ]
    assert min(lengths) < 15 < 27 < max(lengths)
    single = Example(np.ones((1, 2)), np.zeros((0, 2)))
    assert all(
        len(stretched_crop(single, 64, Augmentation(), rng).features) == 1 for _ in range(20)
    )


@given(st.floats(0.01, 100), st.integers(0, 999), st.sampled_from([0, 1.5]))
def test_an_encoders_scale_and_offset_change_nothing_else(scale, seed, crosstalk):
    strength = Augmentation(crosstalk=crosstalk)
    rng = np.random.default_rng(seed)
    videos = [rng.normal(rng.normal(size=16), size=(30, 16)) for _ in range(3)]
    offset = rng.normal(0, 5, 16)

    def view(videos):
        video = Example(videos[0], np.zeros((0, 2)))
        return perturb(
            video, video, FeatureStatistics.of(videos), strength, np.random.default_rng(1)
        )[0]

    moved = view([scale * (video + offset) for video in videos])
    np.testing.assert_allclose(moved / scale - offset, view(videos), atol=1e-3)
    assert np.abs(view(videos) - videos[0]).mean() > 0.3


def test_the_statistics_are_those_of_all_snippets():
    rng = np.random.default_rng(0)
    videos = [rng.normal(mean, 200, (50, 4)).astype(np.float16) for mean in (-300, 900)]
    snippets = np.concatenate(videos).astype(float)
    statistics = FeatureStatistics.of(videos)
    assert statistics.deviation == pytest.approx(snippets.std(axis=0).mean(), rel=1e-4)
    np.testing.assert_allclose(statistics.mean, snippets.mean(axis=0), rtol=1e-4)
