"""A few evenly spaced thumbnails of a video whose length is not known in advance."""

import io

import numpy as np
from PIL import Image

from pipeline.store.features import Thumbnail

_MOST = 16
_SIDE = 96


class Filmstrip:
    def __init__(self) -> None:
        self.thumbnails: list[Thumbnail] = []
        self._spacing_seconds = 1.0

    def offer(self, seconds: float, frame: np.ndarray) -> None:
        if seconds < len(self.thumbnails) * self._spacing_seconds:
            return
        jpeg = io.BytesIO()
        Image.fromarray(frame).resize((_SIDE, _SIDE)).save(jpeg, "JPEG", quality=60)
        self.thumbnails.append(Thumbnail(seconds, jpeg.getvalue()))
        if len(self.thumbnails) > _MOST:
            self.thumbnails = self.thumbnails[::2]
            self._spacing_seconds *= 2
