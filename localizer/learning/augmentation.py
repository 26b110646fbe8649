"""What the student sees in place of a video: another speed, another scene, and noise.

Changes to the features are relative to their own statistics, so they suit any encoder.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from localizer.grid import interpolate, stretched_positions
from localizer.learning.batches import Example, random_window

_MAX_LOG_STRETCH = 0.4
_DROPPED_CHANNELS = 0.15
_NOISE_DEVIATIONS = 0.5


class FeatureStatistics(NamedTuple):
    video_means: np.ndarray  # (N, D)
    mean: np.ndarray  # (D,)
    deviation: float
    """Of a channel over the snippets, averaged over the channels."""

    @classmethod
    def of(cls, videos: Sequence[np.ndarray]) -> "FeatureStatistics":
        means = np.stack([video.mean(axis=0, dtype=np.float32) for video in videos])
        within = np.mean([video.var(axis=0, dtype=np.float32) for video in videos], axis=0)
        return cls(means, means.mean(axis=0), float(np.sqrt(within + means.var(axis=0)).mean()))


def stretched_crop(example: Example, max_snippets: int, rng: np.random.Generator) -> Example:
    """A random crop of the video at a random speed. Only the crop is interpolated."""
    features, segments, weight = example
    stretch = math.exp(rng.uniform(-_MAX_LOG_STRETCH, _MAX_LOG_STRETCH))
    length = max(1, round(stretch * len(features)))
    segments = (segments + 0.5) * length / len(features) - 0.5
    window, segments = random_window(length, segments, max_snippets, rng)
    positions = stretched_positions(len(features), length)[window]
    return Example(interpolate(features, positions), segments, weight)


def perturb(
    crop: Example, video: Example, statistics: FeatureStatistics, rng: np.random.Generator
) -> Example:
    """Moves a video's crop part of the way to another's mean, drops channels and adds noise."""
    towards = rng.choice(statistics.video_means) - video.features.mean(axis=0, dtype=np.float32)
    centred = crop.features + rng.random() * towards - statistics.mean
    kept = rng.random(len(towards)) >= _DROPPED_CHANNELS
    centred *= kept / np.float32(1 - _DROPPED_CHANNELS)
    noise = rng.standard_normal(centred.shape, np.float32)
    noise *= _NOISE_DEVIATIONS * statistics.deviation
    return crop._replace(features=statistics.mean + centred + noise)
