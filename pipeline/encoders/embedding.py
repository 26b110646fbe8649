"""An encoder on the best device at hand, with batches filled from all videos being decoded."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from pipeline.encoders.backbone import Backbone
from pipeline.encoders.blocks import with_fast_blocks
from pipeline.video.failures import Reason, VideoFailure
from pipeline.workers.devices import best_device, computing_in, encoder_dtype

_BATCH_FRAMES = {"cpu": 8, "cuda": 256}
_NO_MEMORY = (
    "The GPU has no memory for even one input of the encoder. Stop other programs that use it, "
    "leave out --precision float32, or use a larger GPU."
)
# How long a batch that is not full waits for more.
_LINGER_SECONDS = 0.02


class Embedder:
    def __init__(self, backbone: Backbone, precision: str) -> None:
        self._device = best_device()
        self._on_gpu = self._device.type == "cuda"
        self._dtype = encoder_dtype(self._device, precision)
        vision = backbone.vision.requires_grad_(False).to(self._device)
        vision.to(memory_format=torch.channels_last)
        self._vision = with_fast_blocks(vision, self._dtype)
        self._mean = 255 * torch.tensor(backbone.mean, device=self._device)
        self._std = 255 * torch.tensor(backbone.std, device=self._device)
        self.batch_frames = self._largest_batch = _BATCH_FRAMES[self._device.type]

    def lanes(self, threads: int | None) -> ThreadPoolExecutor:
        """Threads to call it from. A GPU has two, so that one copies while the other computes."""
        if not self._on_gpu:
            threads = threads or torch.get_num_threads()
            return ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(threads,))
        # The lanes' streams do not wait for the one that brought the weights.
        torch.cuda.synchronize()
        return ThreadPoolExecutor(2, initializer=lambda: torch.cuda.set_stream(torch.cuda.Stream()))

    def __call__(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """From N times `(H, W, 3)` uint8 to `(N, D)` float16.

        An encoder of windows also takes N times `(frames, H, W, 3)`.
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
                self._largest_batch = min(self._largest_batch, size)
                return np.concatenate(parts)

    @torch.inference_mode()
    def _embed(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        # Frames travel as bytes, from pinned memory, and become floats on the device.
        shape = (len(frames), *frames[0].shape)
        staged = torch.empty(shape, dtype=torch.uint8, pin_memory=self._on_gpu)
        np.stack(frames, out=staged.numpy())
        return self._encode(staged)

    def _encode(self, staged: torch.Tensor) -> np.ndarray:
        pixels = staged.to(self._device, non_blocking=True).float().sub_(self._mean).div_(self._std)
        with computing_in(self._dtype, self._device):
            # With the axis moved, the frames are already in channels-last order.
            return self._vision(pixels.movedim(-1, -3)).half().cpu().numpy()


class _Request(NamedTuple):
    inputs: Sequence[np.ndarray]
    embeddings: Future[np.ndarray]


class Batcher:
    def __init__(
        self, embed: Callable[[Sequence[np.ndarray]], np.ndarray], size: int, lanes: Executor
    ) -> None:
        """Each thread of `lanes` embeds one batch at a time."""
        self._embed, self._size, self._lanes = embed, size, lanes
        self._waiting: deque[_Request] = deque()
        self._num_waiting = 0
        self._changed = threading.Condition()

    def submit(self, inputs: Sequence[np.ndarray]) -> Future[np.ndarray]:
        request = _Request(inputs, Future())
        with self._changed:
            self._waiting.append(request)
            self._num_waiting += len(inputs)
            if self._num_waiting >= self._size:
                self._changed.notify_all()
        # A turn for each request, so none is left behind. Most turns find theirs done.
        self._lanes.submit(self._take_a_turn)
        return request.embeddings

    def _take_a_turn(self) -> None:
        requests = self._next_batch()
        if not requests:
            return
        try:
            embeddings = self._embed([pixels for request in requests for pixels in request.inputs])
        except Exception as error:
            for request in requests:
                request.embeddings.set_exception(error)
            return
        for request in requests:
            own, embeddings = np.split(embeddings, [len(request.inputs)])
            request.embeddings.set_result(own)

    def _next_batch(self) -> list[_Request]:
        requests: list[_Request] = []
        with self._changed:
            self._changed.wait_for(lambda: not 0 < self._num_waiting < self._size, _LINGER_SECONDS)
            room = self._size
            while self._waiting and (len(self._waiting[0].inputs) <= room or not requests):
                requests.append(self._waiting.popleft())
                room -= len(requests[-1].inputs)
            self._num_waiting -= self._size - room
        return requests
