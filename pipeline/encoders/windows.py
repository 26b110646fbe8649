"""Cutting a stream of frames into the snippets' windows, for encoders that take a whole one."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np


def sliding_windows(frames: Iterable[np.ndarray], length: int, hop: int) -> Iterator[np.ndarray]:
    """Each `(length, H, W, 3)`. A video shorter than a window gives one, its last frame held."""
    recent: deque[np.ndarray] = deque(maxlen=length)
    for count, frame in enumerate(frames, start=1):
        recent.append(frame)
        if count >= length and (count - length) % hop == 0:
            yield np.stack(recent)
    if 0 < len(recent) < length:
        yield np.stack([*recent, *[recent[-1]] * (length - len(recent))])
