import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localizer.classes.footage import KnownFootage
from localizer.grid import SnippetGrid
from localizer.metrics.spans import is_within, total_seconds

GRID, ACTION = SnippetGrid(1, 1, 1), np.array([[2.0, 6]])
AXES = np.eye(32)


def scene(cosine, seconds=10, axis=1, seed=0):
    """Returns footage at this cosine to the labeled scene."""
    look = cosine * AXES[0] + np.sqrt(1 - cosine**2) * AXES[axis]
    return (look + np.random.default_rng(seed).normal(0, 0.01, (seconds, 32))).astype(np.float16)


def known(cosine=1.0, videos=4):
    return KnownFootage.of(
        [(scene(cosine, axis=9 + n, seed=n), ACTION) for n in range(videos)], GRID, 4
    )


@pytest.mark.parametrize("videos", [1, 4])
def test_one_cameras_labels_admit_another_camera_but_not_another_subject(videos):
    assert total_seconds(known(videos=videos).familiar_spans(scene(0.85), GRID)) >= 10
    assert not len(known(videos=videos).familiar_spans(scene(0.75), GRID))


def test_varied_labels_admit_footage_as_unlike_them_as_they_are_unlike_each_other():
    varied = known(cosine=0.7)
    assert len(varied.familiar_spans(scene(0.7), GRID))
    assert not len(varied.familiar_spans(scene(0.3), GRID))


def test_footage_near_a_close_match_may_be_less_alike():
    video = np.concatenate([scene(1), scene(0.75, 20), scene(0.2, 20), scene(0.75, 300)])
    hits = np.array([[2, 6], [15, 20], [35, 45], [100, 104], [300, 304.0]])
    found = is_within(hits, known().familiar_spans(video, GRID))
    assert found.tolist() == [True, True, False, True, False]


def test_a_brief_action_that_looks_unlike_its_surroundings_is_still_familiar():
    video = np.concatenate([scene(0, 20), scene(1, 1), scene(0, 20)])
    footage = KnownFootage.of([(video, np.array([[20, 21.0]]))], GRID, usual_seconds=8)
    assert is_within(np.array([[17, 18.0]]), footage.familiar_spans(video[3:], GRID)).all()


def test_a_picture_that_never_changes_holds_no_action():
    assert not len(known().familiar_spans(scene(1, 1).repeat(20, axis=0), GRID))
    assert len(known().familiar_spans(scene(1, 1), GRID))


@given(st.integers(1, 200), st.sampled_from([GRID, SnippetGrid(), SnippetGrid(30, 1, 30)]))
def test_the_labeled_scene_is_familiar_from_its_first_moment_to_its_last(length, grid):
    ((start, end),) = known().familiar_spans(scene(1, length), grid)
    assert start <= 0
    assert end >= (length * grid.stride + grid.window - 1) / grid.fps


def test_many_labels_leave_few_examples_and_a_rare_scene_among_them():
    videos = [(scene(1, seed=n), ACTION) for n in range(700)] + [(scene(0), ACTION)]
    footage = KnownFootage.among(KnownFootage.of(videos, GRID, 4).arrays())
    assert len(footage.examples) == 512
    assert len(footage.familiar_spans(scene(0, seed=1), GRID))
