"""The snippet grid: how frames, snippets and seconds relate."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SnippetGrid:
    """Snippet `i` covers the frames `[i * stride, i * stride + window)` at `fps`."""

    fps: float = 30.0
    window: int = 16
    stride: int = 4

    def num_snippets(self, num_frames: int) -> int:
        """A video shorter than one window still gives one snippet."""
        return max(1, (num_frames - self.window) // self.stride + 1)

    def duration_seconds(self, num_snippets: int) -> float:
        """The time that these snippets cover."""
        return ((num_snippets - 1) * self.stride + self.window) / self.fps

    def to_seconds(self, positions: np.ndarray) -> np.ndarray:
        return (positions * self.stride + self.window / 2) / self.fps

    def to_positions(self, seconds: np.ndarray) -> np.ndarray:
        return (seconds * self.fps - self.window / 2) / self.stride
