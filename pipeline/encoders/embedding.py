"""An encoder on the best device at hand: bytes of frames in, embeddings out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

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
