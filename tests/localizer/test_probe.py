import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localizer.classes.examples import Examples, class_agreement, examples_of
from localizer.classes.fitting import fit_probe, names_fit
from localizer.classes.naming import Classifier, unit_length
from localizer.classes.probe import Probe, Spread
from localizer.grid import SnippetGrid

DIMENSION = 32
CENTRES = unit_length(np.random.default_rng(0).normal(size=(8, DIMENSION)))
# As with real encoders, all features share a large part.
COMMON = 2 * np.eye(DIMENSION)[0]


def segments(classes, rng, noise=0.08):
    classes = np.asarray(classes, int)
    return unit_length(COMMON + CENTRES[classes] + rng.normal(0, noise, (len(classes), DIMENSION)))


def video(classes, rng, noise=0.08):
    background = unit_length(COMMON + rng.normal(0, 0.15, (4, DIMENSION)))
    return Examples(segments(classes, rng, noise), np.array(classes), background)


def probabilities(classifier, pooled):
    logits = classifier.logits(pooled)
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


@given(st.integers(1, 8), st.integers(0, 100))
def test_one_example_of_a_class_is_enough(count, seed):
    rng = np.random.default_rng(seed)
    probe = fit_probe([video([index], rng) for index in range(count)], count)
    truth = np.arange(count).repeat(20)
    assert np.mean(probe.classifier().logits(segments(truth, rng)).argmax(axis=1) == truth) > 0.95


def test_a_single_segment_without_background_gives_finite_scores():
    rng = np.random.default_rng(0)
    probe = fit_probe([Examples(segments([0], rng), np.array([0]), np.zeros((0, DIMENSION)))], 1)
    mixed = probe.classifier(new=Classifier(CENTRES[1:2]))
    assert mixed.logits(segments([0, 1], rng)).argmax(axis=1)[1] == 1
    assert np.isfinite(mixed.logits(segments([0, 1], rng))).all()


def test_names_count_only_if_they_fit_the_examples():
    means = segments(range(8), np.random.default_rng(0))
    assert names_fit(CENTRES, means)
    assert not names_fit(np.roll(CENTRES, 1, axis=0), means)
    assert not names_fit(np.ones((8, DIMENSION)), means)


def test_beside_names_that_fit_a_new_name_keeps_its_probability_by_text():
    rng = np.random.default_rng(0)
    probe = fit_probe([video(range(5), rng)], 5, CENTRES[:5])
    pooled = segments(np.arange(8).repeat(5), rng, noise=0.4)
    mixed = probabilities(probe.classifier(new=Classifier(CENTRES[5:], 20)), pooled)
    by_text = probabilities(Classifier(CENTRES, 20), pooled)
    np.testing.assert_allclose(mixed[:, 5:], by_text[:, 5:], atol=1e-5)


def test_new_names_mix_with_classes_whose_names_mean_nothing():
    rng = np.random.default_rng(0)
    probe = fit_probe([video(range(4), rng) for _ in range(2)], 4)
    truth = np.arange(8).repeat(30)
    named = probe.classifier(new=Classifier(CENTRES[4:])).logits(segments(truth, rng)).argmax(1)
    assert np.mean((named == truth)[truth < 4]) > 0.8
    assert np.mean((named == truth)[truth >= 4]) > 0.8


def test_classes_that_are_not_wanted_are_rivals():
    rng = np.random.default_rng(0)
    classifier = fit_probe([video(range(3), rng)], 3).classifier([2])
    assert classifier.num_classes == 1
    wanted, other = probabilities(classifier, segments([2, 0], rng))[:, 0]
    assert wanted > 0.9 > 0.1 > other


def test_the_pool_improves_noisy_single_examples():
    gains = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        labeled = [video(range(8), rng, noise=0.25)]
        pool = [segments(rng.permutation(8)[:4], rng, noise=0.2) for _ in range(60)]
        truth = np.arange(8).repeat(40)
        test = segments(truth, rng, noise=0.2)
        probes = fit_probe(labeled, 8), fit_probe(labeled, 8, pool=pool)
        alone, pooled = (np.mean(p.log_probabilities(test).argmax(1) == truth) for p in probes)
        gains.append(pooled - alone)
    assert np.mean(gains) > 0.05


def test_names_without_an_example_are_learned_from_the_pool():
    accuracies = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        texts = unit_length(CENTRES + rng.normal(0, 0.25, CENTRES.shape))
        labeled = [video(range(5), rng, noise=0.15)]
        pool = [segments(rng.permutation(8)[:4], rng, noise=0.15) for _ in range(60)]
        truth = np.arange(5, 8).repeat(40)
        test = segments(truth, rng, noise=0.15)
        by_text = fit_probe(labeled, 5, texts[:5], pool).classifier(new=Classifier(texts[5:]))
        learned = fit_probe(labeled, 5, texts[:5], pool, texts[5:]).classifier()
        accuracies.append([np.mean(c.logits(test).argmax(1) == truth) for c in (by_text, learned)])
    before, after = np.mean(accuracies, axis=0)
    assert after > max(0.9, before + 0.05)
    # Vectors that do not fit the labeled classes are not trusted with the others.
    unfit = fit_probe(labeled, 5, np.roll(texts[:5], 1, axis=0), pool, texts[5:])
    assert len(unfit.weights) == 5


def test_the_video_counts_only_where_videos_hold_one_class():
    rng = np.random.default_rng(0)
    pure = [video([index] * 3, rng) for index in range(4)]
    mixed = [video(rng.permutation(4), rng) for _ in range(4)]
    assert class_agreement([own.classes for own in pure], 4) == pytest.approx(1)
    assert fit_probe(pure, 4).video_weight > 0.5
    assert fit_probe(mixed, 4).video_weight == 0


def test_background_stretches_avoid_the_actions():
    grid, features = SnippetGrid(1, 1, 1), np.tile([1.0, 0], (60, 1))
    features[20:30] = [0, 1]
    examples = examples_of(features, grid, np.array([[20.0, 30]]), [0])
    np.testing.assert_allclose(examples.actions, [[0, 1]], atol=1e-6)
    np.testing.assert_allclose(examples.background, [[1, 0]] * 8, atol=1e-6)


@pytest.mark.parametrize("num_classes", [2, 20, 400])
def test_a_fair_likeness_names_a_class_however_many_there_are(num_classes):
    axes = np.eye(num_classes + 1)
    spread = Spread(np.zeros(num_classes + 1), axes[:0], np.zeros(0), rest=1, floor=1)
    probe = Probe(axes[:-1], axes[:-1], spread, video_weight=0)
    at_a_cosine_of_half = 0.5 * axes[:1] + np.sqrt(0.75) * axes[-1:]
    assert np.exp(probe.log_probabilities(at_a_cosine_of_half)[0, 0]) > 0.7
