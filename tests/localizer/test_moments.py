import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localizer.classes.naming import unit_length
from localizer.decoding.shortlist import best_cutoff, distinct, trusted_score
from localizer.grid import SnippetGrid
from localizer.moments import cells_of, find_moments
from localizer.segments import Proposals, tiou

GRIDS = [SnippetGrid(), SnippetGrid(30, 1, 30), SnippetGrid(30, 1, 60), SnippetGrid(1, 1, 1)]
QUERY = np.eye(16)[0]


def moments_in(features, grid, seconds):
    cells, outline = cells_of(features, grid, seconds)
    return find_moments(cells @ QUERY, outline)


@pytest.mark.parametrize("grid", GRIDS)
def test_each_moment_has_its_own_length_in_seconds(grid):
    events = np.array([[20.0, 50.0], [80.0, 88.0]])
    times = grid.to_seconds(np.arange(grid.num_snippets(round(120 * grid.fps))))
    features = np.eye(16)[1] + np.random.default_rng(0).normal(0, 0.02, (len(times), 16))
    for start, end in events:
        features[(start <= times) & (times < end)] += 2 * QUERY
    found = moments_in(features, grid, 120)
    np.testing.assert_allclose(found.segments, events, atol=max(1, grid.stride / grid.fps))


@given(st.integers(0, 999), st.integers(1, 200), st.sampled_from(GRIDS))
def test_moments_lie_in_the_video_best_first_and_apart(seed, length, grid):
    features = np.random.default_rng(seed).normal(size=(length, 16)).cumsum(axis=0)
    seconds = grid.duration_seconds(length)
    found = moments_in(features, grid, seconds)
    assert len(found)
    assert (np.diff(found.scores) <= 0).all()
    borders = found.segments[found.segments[:, 0].argsort()].ravel()
    assert (np.diff([0, *borders, seconds]) >= 0).all()
    assert (np.diff(found.segments) > 0).all()


def test_a_video_that_never_changes_is_one_moment():
    found = moments_in(np.ones((30, 16)), GRIDS[3], 30)
    assert (found.segments.tolist(), found.scores[0]) == ([[0, 30]], pytest.approx(0.25))


def test_no_place_in_a_video_is_preferred():
    features = unit_length(np.random.default_rng(0).normal(size=(60, 16)).cumsum(axis=0))
    forwards, backwards = (moments_in(f, GRIDS[3], 60) for f in (features, features[::-1]))
    np.testing.assert_allclose(forwards.segments, 60 - backwards.segments[:, ::-1])


@given(st.lists(st.tuples(st.floats(0, 50), st.floats(0.1, 20), st.floats(0, 1)), min_size=1))
def test_a_shortlist_has_the_best_proposal_and_no_repeats(rows):
    rows = np.array(rows)
    proposals = Proposals(rows[:, :2].cumsum(axis=1), rows[:, 2])
    kept = proposals[distinct(proposals)]
    assert kept.scores[0] == proposals.scores.max()
    assert np.triu(tiou(kept.segments[:, None], kept.segments), 1).max() <= 0.2


def test_the_cutoff_parts_the_right_proposals_from_the_wrong_ones():
    found = Proposals(
        np.array([[0, 2], [0, 1.9], [4, 6], [8, 9.0]]), np.array([0.9, 0.8, 0.6, 0.2])
    )
    assert best_cutoff({"a": found}, {"a": np.array([[0, 2], [4, 6.0]])}) == pytest.approx(0.4)
    assert best_cutoff({"a": found}, {"a": np.array([[20, 22.0]])}) is None


@pytest.mark.parametrize(("power", "expected"), [(0.5, 0.16), (1, 0.4), (2, 0.63)])
def test_pseudo_labels_are_trusted_from_the_score_that_is_right_two_times_in_five(power, expected):
    rng, starts = np.random.default_rng(0), 2.0 * np.arange(2000)
    found = Proposals(np.stack([starts, starts + 1], axis=1), rng.random(len(starts)))
    truth = found.segments[rng.random(len(found)) < found.scores**power]
    assert trusted_score({"a": found}, {"a": truth}) == pytest.approx(expected, abs=0.06)
    assert trusted_score({"a": found}, {"a": truth + 1}) == 1
