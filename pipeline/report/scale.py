"""The slider's stops, and the bins of the duration histograms."""

import numpy as np

DURATION_EDGES = 10 ** (np.arange(-6, 25) / 6)
"""From 0.1 to 10,000 seconds. The outer bins take what lies beyond."""
DURATION_BINS = len(DURATION_EDGES) - 1


class Stops:
    """Every thousandth, and the threshold.

    The page compares stops and not rounded scores, so its counts are those of `label`.
    """

    def __init__(self, threshold: float) -> None:
        self.values: list[float] = sorted({*(step / 1000 for step in range(1001)), threshold})
        self.start = self.values.index(threshold)
        self._stored = np.array(self.values, np.float32)

    def __len__(self) -> int:
        return len(self.values)

    def reached_by(self, scores: np.ndarray) -> np.ndarray:
        """The highest stop at which each score still counts."""
        return (np.searchsorted(self._stored, scores.astype(np.float32), "right") - 1).clip(0)

    def count(self, scores: np.ndarray) -> np.ndarray:
        return np.bincount(self.reached_by(scores), minlength=len(self))


def duration_bins(seconds: np.ndarray) -> np.ndarray:
    return np.searchsorted(DURATION_EDGES[1:-1], seconds, "right")


def count_durations(seconds: np.ndarray) -> np.ndarray:
    return np.bincount(duration_bins(seconds), minlength=DURATION_BINS)
