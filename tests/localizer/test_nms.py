import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from localizer.decoding.nms import soft_nms, vote
from localizer.segments import Proposals, tiou


def random_candidates(seed, count):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 100, count)
    ends = starts + rng.lognormal(1, 1.5, count)
    return Proposals(np.stack([starts, ends], 1), rng.uniform(0.001, 1, count))


@given(st.integers(0, 999), st.integers(0, 80), st.integers(1, 3))
def test_soft_nms_follows_its_definition(seed, count, num_classes):
    candidates = random_candidates(seed, count)
    classes = np.arange(count) % num_classes
    remaining, expected = candidates.scores.copy(), []
    while len(expected) < 50 and count and remaining.max() >= 0.001:
        best = remaining.argmax()
        expected.append((best, remaining[best]))
        overlap = tiou(candidates.segments[best], candidates.segments)
        remaining *= np.where(classes == classes[best], np.exp(-(overlap**2) / 0.5), 1)
        remaining[best] = 0
    kept, scores = soft_nms(candidates, 50, classes)
    assert kept.tolist() == [index for index, _ in expected]
    np.testing.assert_allclose(scores, [score for _, score in expected])


@given(st.integers(0, 999), st.integers(1, 80))
def test_voting_follows_its_definition(seed, count):
    candidates = random_candidates(seed, count)
    overlaps = tiou(candidates.segments[:, None], candidates.segments)
    weights = np.where(overlaps >= 0.7, overlaps, 0) * candidates.scores
    expected = weights @ candidates.segments / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(vote(candidates.segments, candidates), expected)
