import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from localizer.copies import SAME_VIDEO, sketch_of


@given(st.integers(0, 1000), st.integers(40, 400), st.sampled_from([16, 512]))
def test_a_noisy_copy_is_alike_but_another_take_of_the_same_scene_is_not(seed, length, dimension):
    rng = np.random.default_rng(seed)
    scene = 10 * rng.normal(size=dimension)
    event = np.outer(np.arange(length) > length / 2, 20 * rng.normal(size=dimension))
    video, other = scene + event + rng.normal(size=(2, length, dimension)).cumsum(axis=1)
    copy = 1.2 * video + rng.normal(size=dimension) + rng.normal(0, 0.3, video.shape)
    assert sketch_of(video) @ sketch_of(other) < SAME_VIDEO < sketch_of(video) @ sketch_of(copy)


def test_a_still_or_very_short_video_is_like_nothing():
    assert not sketch_of(np.ones((50, 8))).any()
    assert not sketch_of(np.eye(8)).any()
