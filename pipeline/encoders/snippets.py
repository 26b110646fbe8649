"""From frames to snippets: whole windows for the encoder, or the mean of frames' embeddings."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from localizer.grid import SnippetGrid

_SNIPPETS_AT_ONCE = 512


def sliding_windows(frames: Iterable[np.ndarray], length: int, hop: int) -> Iterator[np.ndarray]:
    """Each `(length, H, W, 3)`. A video shorter than a window gives one, its last frame held."""
    recent: deque[np.ndarray] = deque(maxlen=length)
    for count, frame in enumerate(frames, start=1):
        recent.append(frame)
        if count >= length and (count - length) % hop == 0:
            yield np.stack(recent)
    if 0 < len(recent) < length:
        yield np.stack([*recent, *[recent[-1]] * (length - len(recent))])


def pool_snippets(
    embeddings: np.ndarray, rows: np.ndarray, num_frames: int, frame_step: int, grid: SnippetGrid
) -> np.ndarray:
    """The mean over each snippet's window, `(T, D)` float16.

    `embeddings[rows[j]]` belongs to frame `j * frame_step`. Frames between those are interpolated,
    which keeps an event at its time; holding the last one would delay it.
    """
    features = np.empty((grid.num_snippets(num_frames), embeddings.shape[1]), np.float16)
    window = np.arange(min(grid.window, num_frames))
    for first in range(0, len(features), _SNIPPETS_AT_ONCE):
        snippets = np.arange(first, min(first + _SNIPPETS_AT_ONCE, len(features)))
        frames = np.arange(first * grid.stride, snippets[-1] * grid.stride + len(window))
        sample, past = np.divmod(frames, frame_step)
        before = embeddings[rows[np.minimum(sample, len(rows) - 1)]].astype(np.float32)
        after = embeddings[rows[np.minimum(sample + 1, len(rows) - 1)]]
        per_frame = before + (after - before) * (past / frame_step).astype(np.float32)[:, None]
        features[snippets] = per_frame[(snippets - first)[:, None] * grid.stride + window].mean(1)
    return features
