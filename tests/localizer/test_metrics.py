import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localizer.metrics.precision import (
    distinct_segments,
    match,
    match_one_by_one,
    overlaps_any,
    rank_detections,
)
from localizer.segments import Proposals, tiou

TRUTH = {"a": np.array([[0.0, 10], [20, 30]])}


def score_class(*arguments):
    return rank_detections(*arguments).score()


def random_segments(rng, count):
    starts = rng.integers(0, 12, count)
    return np.stack([starts, starts + rng.integers(1, 6, count)], 1).astype(float)


def ranked(*segments):
    return Proposals(np.array(segments, float), np.linspace(1, 0.1, len(segments)))


def test_a_worked_example():
    # A hit, a second detection of the same segment, and a hit at tIoU 0.6.
    score = score_class({"a": ranked([0, 10], [0, 9], [20, 26])}, TRUTH, [0.6, 0.7])
    np.testing.assert_allclose(score.average_precision, [(1 + 2 / 3) / 2, 1 / 2])
    np.testing.assert_allclose(score.recall, [1, 0.5])


def test_repeated_and_empty_true_segments_are_dropped():
    truth = {"a": np.array([[0.0, 10], [0, 10], [5, 5]])}
    assert score_class({"a": ranked([0, 10])}, truth, [0.5]).average_precision == [1]


def test_a_miss_on_an_ambiguous_segment_counts_neither_way():
    found = {"a": ranked([40, 45], [0, 10], [20, 30])}
    assert score_class(found, TRUTH, [0.5]).average_precision == pytest.approx([2 / 3])
    ambiguous = {"a": np.array([[5.0, 8], [44, 50]])}
    assert score_class(found, TRUTH, [0.5], ambiguous).average_precision == [1]


@given(st.integers(0, 999))
def test_the_order_of_the_input_does_not_matter_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    truth = {video: random_segments(rng, 5) for video in "abc"}
    found = {
        video: Proposals(random_segments(rng, 12), rng.integers(0, 3, 12) / 2) for video in "abc"
    }
    shuffled = {video: found[video][rng.permutation(12)] for video in "cab"}
    reordered = {video: rng.permutation(truth[video]) for video in "bca"}
    expected = score_class(found, truth, [0.1, 0.5])
    np.testing.assert_array_equal(score_class(shuffled, reordered, [0.1, 0.5]), expected)
    assert (expected.average_precision <= expected.recall + 1e-12).all()


@given(st.integers(0, 999))
def test_counting_a_video_twice_is_having_it_twice(seed):
    rng = np.random.default_rng(seed)
    truth = {video: random_segments(rng, 4) for video in "abcd"}
    found = {video: Proposals(random_segments(rng, 9), rng.random(9)) for video in "bcde"}
    unclear = {"c": random_segments(rng, 1)}
    copies = rng.integers(0, 4, 5)

    def copied(videos):
        times = dict(zip("abcde", copies, strict=True))
        return {f"{video}{n}": videos[video] for video in videos for n in range(times[video])}

    np.testing.assert_allclose(
        rank_detections(found, truth, [0.3, 0.6], unclear).score(copies),
        score_class(copied(found), copied(truth), [0.3, 0.6], copied(unclear)),
    )


def test_bootstrap_samples_are_paired_and_never_change():
    truth = dict.fromkeys("abcd", TRUTH["a"][:1])
    weaker, stronger = (
        rank_detections(dict.fromkeys(videos, ranked([0, 10])), truth, [0.5]).bootstrap(400)
        for videos in ("a", "ab")
    )
    assert (stronger >= weaker).all()
    # A sample's AP is the share of its draws that are video a: binomial, 4 draws at a quarter.
    assert (weaker.mean(), weaker.std()) == pytest.approx((0.25, 0.217), abs=0.02)
    assert weaker[:4].tolist() == [0.5, 0, 0, 0.5]


GRID_SEGMENTS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 12)), max_size=40).map(
    lambda pairs: np.array(pairs, float).reshape(-1, 2).cumsum(axis=1)
)


@given(GRID_SEGMENTS, GRID_SEGMENTS)
def test_a_long_video_is_matched_as_a_short_one_is_ties_included(ranked, segments):
    truth, thresholds = distinct_segments(segments), [0.1, 0.3, 0.5, 1.0]
    assert set(map(tuple, truth)) == {(start, end) for start, end in segments if end > start}
    expected = match(ranked, truth, thresholds)
    np.testing.assert_array_equal(match_one_by_one(ranked, truth, thresholds), expected)
    overlapping = tiou(ranked[:, None], truth).sum(axis=1) > 0
    np.testing.assert_array_equal(overlaps_any(ranked, truth), overlapping)
