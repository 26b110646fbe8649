import numpy as np
import pytest

from localizer.metrics.thresholds import NEVER, Bins, Curve, thresholds_for


def hits(rng, counts, shifts):
    """Each class's scores are probabilities that are off by its shift, in logits."""
    classes = np.repeat(np.arange(len(counts)), counts)
    scores = rng.uniform(0.2, 0.98, len(classes)).round(2)
    chances = 1 / (1 + np.exp(-np.take(shifts, classes)) * (1 - scores) / scores)
    return Bins(classes, scores, np.ones(len(classes)), rng.random(len(classes)) < chances)


@pytest.mark.parametrize("target", [0.7, 0.8, 0.9])
def test_each_class_reaches_the_precision_on_other_hits(target):
    rng, shifts = np.random.default_rng(0), [1, -0.7]
    thresholds = thresholds_for(target, hits(rng, [400, 400], shifts), 2, videos=200)
    assert thresholds[0] < thresholds[1]
    other = hits(rng, [20_000, 20_000], shifts)
    precisions = [
        other.right[(other.classes == own) & (other.scores >= thresholds[own])].mean()
        for own in range(2)
    ]
    assert min(precisions) > target - 0.04
    assert precisions[1] < target + 0.06


def test_a_class_with_few_hits_or_none_follows_the_others():
    known = hits(np.random.default_rng(0), [500, 2], [0, 0])
    assert np.ptp(thresholds_for(0.8, known, 3, videos=200)) < 0.15


def test_a_class_that_was_right_in_a_few_videos_is_trusted_less_than_in_many():
    known = hits(np.random.default_rng(0), [40, 400], [3, -1])
    few, many = (thresholds_for(0.8, known, 2, videos)[0] for videos in (5, 200))
    assert few > many + 0.1


def test_a_class_that_is_mostly_wrong_keeps_nothing():
    known = hits(np.random.default_rng(0), [200, 200], [0, -5])
    assert thresholds_for(0.8, known, 2, videos=100)[1] == NEVER
    assert thresholds_for(0.8, Bins(*np.zeros((4, 0), int)), 1, videos=1).tolist() == [NEVER]


@pytest.mark.parametrize("shift", [-2, 0, 1])
def test_the_curve_gives_the_chance_that_a_score_has(shift):
    curve, scores = (
        Curve.fitted(hits(np.random.default_rng(0), [4000], [shift])),
        np.array([0.3, 0.9]),
    )
    assert curve(scores) == pytest.approx(
        1 / (1 + np.exp(-shift) * (1 - scores) / scores), abs=0.03
    )


def test_scores_that_say_nothing_keep_their_order_and_get_the_mean_chance():
    known = hits(np.random.default_rng(0), [1000], [0])
    curve = Curve.fitted(known._replace(right=known.scores < 0.5))
    assert (np.diff(curve(np.array([0.2, 0.5, 0.995, 0.999]))) > 0).all()
    assert curve(known.scores).mean() == pytest.approx(np.mean(known.scores < 0.5), abs=0.01)
