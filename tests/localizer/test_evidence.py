import numpy as np
import pytest

from localizer.classes.adaptation import adapted
from localizer.classes.evidence import first_guesses
from localizer.classes.naming import Classifier
from localizer.grid import SnippetGrid
from localizer.segments import tiou

GRID, AXES = SnippetGrid(1, 1, 1), np.eye(16)


def video_with(axis, seed):
    features = AXES[15] + np.random.default_rng(seed).normal(0, 0.05, (40, 16))
    features[10:18] += 2 * AXES[axis]
    return features


def test_guesses_find_the_classes_and_pass_over_videos_of_other_actions():
    videos = [video_with(axis, seed) for seed, axis in enumerate([0, 1, 2])]
    classifier = Classifier(AXES[:2], background=AXES[[2, 15]])
    *found, other = first_guesses(videos, GRID, classifier)
    assert [tiou(own.segments[0], np.array([10, 18])) for own in found] == [1, 1]
    assert other is None


@pytest.mark.parametrize(("classes", "weight"), [([[0] * 4, [1] * 4], 0.75), ([[0, 1]] * 2, 0)])
def test_a_videos_other_actions_count_only_where_they_agree(classes, weight):
    assert adapted(Classifier(AXES[:2]), [AXES[own] for own in classes]).video_weight == weight


def test_adapting_corrects_a_name_that_draws_another_classs_actions():
    rng = np.random.default_rng(0)
    looks = np.stack([AXES[0] + AXES[2], 0.5 * AXES[0] + 0.45 * AXES[1] + AXES[3]])
    actions = [looks[[number % 2]] + rng.normal(0, 0.05, (1, 16)) for number in range(40)]

    def right(classifier):
        logits = classifier.logit_scale * np.concatenate(actions) @ classifier.vectors.T
        return np.mean((logits + classifier.bias).argmax(axis=1) == np.arange(40) % 2)

    assert right(Classifier(AXES[:2])) < 0.75
    assert right(adapted(Classifier(AXES[:2]), actions)) == 1
