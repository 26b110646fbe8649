"""From a video file to its snippet features and thumbnails, decoding while the encoder works."""

import io
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pipeline.encoders.backbone import Backbone
from pipeline.encoders.embedding import Batcher, Embedder
from pipeline.encoders.snippets import pool_snippets, sliding_windows
from pipeline.messages.errors import ActionmineError
from pipeline.store.features import Thumbnail
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.video.command import CentreCrop, Framing, Stretch
from pipeline.video.decode import Decoding
from pipeline.video.failures import DEFAULT_LIMITS, Limits, Reason, VideoFailure

_FRAMES_PER_REQUEST = 8
_PROGRESS_SECONDS = 1.0
_MOST = 16
_SIDE = 96
# On a coarse grid, a thumbnail a second would take more room than the features.
_SPARSE_SECONDS = 8.0
_HDR_NOTE = (
    "HDR video is not tone-mapped, so the encoder sees paler colours than a player shows. "
    "For the best names, convert it to SDR first."
)


class Extraction(NamedTuple):
    features: np.ndarray  # (T, D) float16
    duration_seconds: float
    num_frames: int
    encoded_frames: int
    """Where whole windows are encoded, a frame counts once for each."""
    thumbnails: list[Thumbnail]
    message: str | None


def feature_space(name: str, backbone: Backbone, frame_step: int, **timing: Any) -> FeatureSpace:
    space = FeatureSpace(
        encoder=name,
        weights_digest=backbone.weights_digest(),
        preprocessing=backbone.preprocessing,
        frame_step=frame_step,
        dimension=backbone.dimension,
        **timing,
    )
    if backbone.encodes_windows:
        # Any other step would leave the windows with unlike sets of frames.
        grid = space if space.window > 1 else UNDECIDED
        steps = [k for k in range(1, grid.stride + 1) if grid.stride % k == grid.window % k == 0]
        if frame_step not in steps:
            raise ActionmineError(
                f"{name} encodes whole windows, so --frame-step must be one of "
                f"{', '.join(map(str, steps))}, not {frame_step}."
            )
    return space


class Extractor:
    """Several threads may extract at once. Their frames share the batches of the one encoder."""

    def __init__(
        self,
        backbone: Backbone,
        space: FeatureSpace,
        precision: str,
        threads: int | None = None,
        nvdec: bool = False,
        note_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        """`note_progress` is told now and then how many more seconds of video are decoded."""
        self._note_progress = note_progress
        self._space, self._nvdec = space, nvdec
        sizes = space.preprocessing or backbone.preprocessing
        self._framing: Framing = CentreCrop(sizes.resize, sizes.crop)
        if sizes.framing == "whole":
            self._framing = Stretch(sizes.crop)
        self._encodes_windows = backbone.encodes_windows
        self._frames_each = space.window // space.frame_step if self._encodes_windows else 1
        embedder = Embedder(backbone, precision)
        batch_size = max(1, embedder.batch_frames // self._frames_each)
        self._lanes = embedder.lanes(threads)
        self._batcher = Batcher(embedder, batch_size, self._lanes)
        self._request_size = max(1, _FRAMES_PER_REQUEST // self._frames_each)
        # A video has a batch in the encoder, and decodes the next meanwhile.
        self._requests_ahead = 1 + batch_size // self._request_size

    def extract(self, path: Path, limits: Limits = DEFAULT_LIMITS) -> Extraction:
        if self._nvdec:
            try:
                return self._extract(path, limits, nvdec=True)
            except VideoFailure as failure:
                # A GPU lacks some codecs, so only the CPU's failure counts against the file.
                if failure.reason != Reason.CORRUPT:
                    raise
        return self._extract(path, limits, nvdec=False)

    def _extract(self, path: Path, limits: Limits, nvdec: bool) -> Extraction:
        space, step = self._space, self._space.frame_step
        decoding = Decoding(
            path,
            fps=space.fps,
            framing=self._framing,
            frame_step=step,
            limits=limits,
            nvdec=nvdec,
        )
        filmstrip = Filmstrip(_SPARSE_SECONDS if space.stride > UNDECIDED.window else 1.0)

        def sampled() -> Generator[np.ndarray]:
            noted_seconds, noted_at = 0.0, time.monotonic()
            for index, frame in enumerate(decoding):
                seconds = index * step / space.fps
                filmstrip.offer(seconds, frame)
                if time.monotonic() - noted_at >= _PROGRESS_SECONDS:
                    self._note_progress(seconds - noted_seconds)
                    noted_seconds, noted_at = seconds, time.monotonic()
                yield frame
            self._note_progress(decoding.num_frames / space.fps - noted_seconds)

        # Closed, so that FFmpeg does not outlive a failure of the encoder.
        with closing(sampled()) as frames:
            inputs: Iterator[np.ndarray] = frames
            if self._encodes_windows:
                inputs = sliding_windows(frames, self._frames_each, hop=space.stride // step)
            embeddings, rows = self._embed_distinct(inputs)
        if self._encodes_windows:
            # With frames skipped, a last window can look whole although the video ends inside it.
            features = embeddings[rows[: space.grid.num_snippets(decoding.num_frames)]]
        else:
            features = pool_snippets(embeddings, rows, decoding.num_frames, step, space.grid)
        if not np.isfinite(features).all():
            message = "The encoder gave values that are not finite. Try --precision float32."
            raise VideoFailure(Reason.SETUP, message)
        duration, encoded = decoding.num_frames / space.fps, len(embeddings) * self._frames_each
        note = _HDR_NOTE if decoding.is_hdr else None
        return Extraction(
            features, duration, decoding.num_frames, encoded, filmstrip.thumbnails, note
        )

    def close(self) -> None:
        """The extractions that are under way fail at their next frames."""
        self._lanes.shutdown(wait=False)

    def _embed_distinct(self, inputs: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Embeds the inputs that differ from the one before. Also gives each input's row."""
        is_new: list[bool] = []

        def distinct() -> Iterator[np.ndarray]:
            previous = np.empty(0)
            for pixels in inputs:
                is_new.append(pixels is not previous and not np.array_equal(pixels, previous))
                previous = pixels
                if is_new[-1]:
                    yield pixels

        embeddings = self._embed_all(distinct())
        return embeddings, np.cumsum(is_new) - 1

    def _embed_all(self, inputs: Iterator[np.ndarray]) -> np.ndarray:
        done: list[np.ndarray] = []
        waiting: deque[Future[np.ndarray]] = deque()
        while request := list(islice(inputs, self._request_size)):
            waiting.append(self._batcher.submit(request))
            if len(waiting) > self._requests_ahead:
                done.append(waiting.popleft().result())
        return np.concatenate(done + [future.result() for future in waiting])


class Filmstrip:
    def __init__(self, spacing_seconds: float = 1.0) -> None:
        self.thumbnails: list[Thumbnail] = []
        self._spacing_seconds = spacing_seconds

    def offer(self, seconds: float, frame: np.ndarray) -> None:
        if seconds < len(self.thumbnails) * self._spacing_seconds:
            return
        jpeg = io.BytesIO()
        Image.fromarray(frame).resize((_SIDE, _SIDE)).save(jpeg, "JPEG", quality=60)
        self.thumbnails.append(Thumbnail(seconds, jpeg.getvalue()))
        if len(self.thumbnails) > _MOST:
            self.thumbnails = self.thumbnails[::2]
            self._spacing_seconds *= 2
