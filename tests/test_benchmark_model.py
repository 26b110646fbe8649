import numpy as np

from benchmarks.speed.localizing import DIMENSION, new_model
from localizer.decoding.candidates import find_candidates
from localizer.decoding.proposers.consensus import LEAST_SCORE


def test_every_point_of_the_timed_model_is_a_candidate_in_the_default_recipe():
    features = np.random.default_rng(0).normal(size=(64, DIMENSION)).astype(np.float16)
    (found,) = find_candidates(new_model().eval(), [features], LEAST_SCORE)
    assert len(found) == 64 + 32 + 16 + 8 + 4 + 2
