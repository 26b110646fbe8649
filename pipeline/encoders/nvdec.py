"""Decoding a plain file on the encoder's device, with TorchCodec. Its frames stay there."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pipeline.encoders.resizing import frames_from_rgb
from pipeline.messages.errors import ActionmineError
from pipeline.video.command import EncoderFraming

_MOST_PIXELS_AT_ONCE = 2**26


class NotOnDevice(Exception):
    """A GPU lacks some codecs, so this is no evidence against the file."""


def require_torchcodec() -> None:
    try:
        import torchcodec.decoders  # noqa: F401
    except (ImportError, RuntimeError, OSError) as error:
        raise ActionmineError(
            "--nvdec with --precision fast needs TorchCodec, built for CUDA: "
            f"pip install 'actionmine[nvdec]'. {str(error).strip()[:200]}"
        ) from None


def frames_on(
    device: torch.device,
    path: Path,
    pictures: np.ndarray,
    total: int,
    framing: EncoderFraming,
    most: int,
) -> Iterator[Tensor]:
    """These of the file's `total` pictures, in batches of `(N, H, W, 3)`."""
    from torchcodec.decoders import VideoDecoder

    try:
        decoder = VideoDecoder(path, device=str(device), num_ffmpeg_threads=1)
        if len(decoder) != total:
            raise NotOnDevice
        pixels = (decoder.metadata.width or 1) * (decoder.metadata.height or 1)
        size = max(1, min(most, _MOST_PIXELS_AT_ONCE // pixels))
        for first in range(0, len(pictures), size):
            batch = decoder.get_frames_at(pictures[first : first + size].tolist())
            frames = frames_from_rgb(batch.data, framing)
            if frames.is_cuda:
                # The encoder reads them on another stream.
                torch.cuda.current_stream().synchronize()
            yield frames
    except (RuntimeError, ValueError, IndexError) as error:
        raise NotOnDevice from error
