"""From a video file to its snippet features, decoding while the encoder works."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from pipeline.devices import best_device, computing_in, encoder_dtype
from pipeline.encoders.backbone import Backbone
from pipeline.encoders.pooling import pool_snippets
from pipeline.encoders.windows import sliding_windows
from pipeline.errors import ActionmineError
from pipeline.store.features import Thumbnail
from pipeline.store.space import FeatureSpace
from pipeline.video.decode import Decoding
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import DEFAULT_LIMITS, Limits
from pipeline.video.thumbnails import Filmstrip

_BATCH_FRAMES = {"cpu": 8, "cuda": 256}
_BATCHES_AHEAD = 2
_NO_MEMORY = (
    "The GPU has no memory for even one input of the encoder. Stop other programs that use it, "
    "leave out --precision float32, or use a larger GPU."
)


class Extraction(NamedTuple):
    features: np.ndarray  # (T, D) float16
    duration_seconds: float
    num_frames: int
    encoded_frames: int
    """Where whole windows are encoded, a frame counts once for each."""
    thumbnails: list[Thumbnail]


def feature_space(name: str, backbone: Backbone, frame_step: int) -> FeatureSpace:
    space = FeatureSpace(
        encoder=name,
        weights_digest=backbone.weights_digest(),
        preprocessing=backbone.preprocessing,
        frame_step=frame_step,
        dimension=backbone.dimension,
    )
    if backbone.encodes_windows:
        # Any other step would leave the windows with unlike sets of frames.
        steps = [k for k in range(1, space.stride + 1) if space.stride % k == space.window % k == 0]
        if frame_step not in steps:
            raise ActionmineError(
                f"{name} encodes whole windows, so --frame-step must be one of "
                f"{', '.join(map(str, steps))}, not {frame_step}."
            )
    return space


class Extractor:
    """Several threads may extract at once; their batches take turns on the one encoder."""

    def __init__(
        self, backbone: Backbone, space: FeatureSpace, precision: str, threads: int | None = None
    ) -> None:
        self._space = space
        self._preprocessing = backbone.preprocessing
        self._encodes_windows = backbone.encodes_windows
        self._device = best_device()
        self._dtype = encoder_dtype(self._device, precision)
        self._vision = backbone.vision.requires_grad_(False).to(self._device)
        self._vision.to(memory_format=torch.channels_last)
        self._mean = 255 * torch.tensor(backbone.mean, device=self._device)
        self._std = 255 * torch.tensor(backbone.std, device=self._device)
        self._largest_batch = _BATCH_FRAMES[self._device.type]
        self._encoder = ThreadPoolExecutor(
            1, initializer=torch.set_num_threads, initargs=(threads or torch.get_num_threads(),)
        )

    def extract(self, path: Path, limits: Limits = DEFAULT_LIMITS) -> Extraction:
        space, step = self._space, self._space.frame_step
        resize, crop = self._preprocessing.resize, self._preprocessing.crop
        decoding = Decoding(
            path, fps=space.fps, resize=resize, crop=crop, frame_step=step, limits=limits
        )
        filmstrip = Filmstrip()

        def sampled() -> Generator[np.ndarray]:
            for index, frame in enumerate(decoding):
                filmstrip.offer(index * step / space.fps, frame)
                yield frame

        frames_each = space.window // step if self._encodes_windows else 1
        # Closed, so that FFmpeg does not outlive a failure of the encoder.
        with closing(sampled()) as frames:
            inputs: Iterator[np.ndarray] = frames
            if self._encodes_windows:
                inputs = sliding_windows(frames, frames_each, hop=space.stride // step)
            embeddings, rows = self._embed_distinct(inputs, frames_each)
        if self._encodes_windows:
            # With frames skipped, a last window can look whole although the video ends inside it.
            features = embeddings[rows[: space.grid.num_snippets(decoding.num_frames)]]
        else:
            features = pool_snippets(embeddings, rows, decoding.num_frames, step, space.grid)
        if not np.isfinite(features).all():
            message = "The encoder gave values that are not finite. Try --precision float32."
            raise VideoFailure(Reason.SETUP, message)
        duration, encoded = decoding.num_frames / space.fps, len(embeddings) * frames_each
        return Extraction(features, duration, decoding.num_frames, encoded, filmstrip.thumbnails)

    def embed(self, frames: np.ndarray) -> np.ndarray:
        """From `(N, H, W, 3)` uint8 to `(N, D)` float16. Frames travel to the device as bytes.

        An encoder of windows also takes `(N, frames, H, W, 3)`.
        """
        size = self._largest_batch
        while True:
            try:
                parts = [self._embed(frames[at : at + size]) for at in range(0, len(frames), size)]
            except torch.OutOfMemoryError:
                size = min(size, len(frames)) // 2
                if not size:
                    raise VideoFailure(Reason.SETUP, _NO_MEMORY) from None
            else:
                # Kept only once it works, so that a moment without memory slows nothing later.
                self._largest_batch = size
                return np.concatenate(parts)

    @torch.inference_mode()
    def _embed(self, frames: np.ndarray) -> np.ndarray:
        pixels = torch.from_numpy(frames).to(self._device).float().sub_(self._mean).div_(self._std)
        with computing_in(self._dtype, self._device):
            # With the axis moved, the frames are already in channels-last order.
            return self._vision(pixels.movedim(-1, -3)).half().cpu().numpy()

    def _embed_distinct(
        self, inputs: Iterator[np.ndarray], frames_each: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Embeds the inputs that differ from the one before. Also gives each input's row."""
        is_new: list[bool] = []

        def distinct() -> Iterator[np.ndarray]:
            previous = None
            for pixels in inputs:
                is_new.append(previous is None or not np.array_equal(pixels, previous))
                previous = pixels
                if is_new[-1]:
                    yield pixels

        batch_size = max(1, _BATCH_FRAMES[self._device.type] // frames_each)
        embeddings = self._embed_all(distinct(), batch_size)
        return embeddings, np.cumsum(is_new) - 1

    def _embed_all(self, inputs: Iterator[np.ndarray], batch_size: int) -> np.ndarray:
        done: list[np.ndarray] = []
        waiting: deque[Future[np.ndarray]] = deque()
        while batch := list(islice(inputs, batch_size)):
            waiting.append(self._encoder.submit(self.embed, np.stack(batch)))
            if len(waiting) > _BATCHES_AHEAD:
                done.append(waiting.popleft().result())
        return np.concatenate(done + [future.result() for future in waiting])
