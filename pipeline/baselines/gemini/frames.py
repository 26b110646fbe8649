"""A video's frames as the paper shows them: two a second, 512 pixels on the longer side."""

import io
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import ffmpeg
from PIL import Image

from pipeline.video.child import running
from pipeline.video.decode import Decoding
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import DEFAULT_LIMITS
from pipeline.video.packets import scan_packets
from pipeline.video.probe import STREAM, input_options, probe

FPS = 2
_LONGER_SIDE = 512
# Decoding at `FPS` itself would give the picture of up to a quarter second later.
_DECODING_FPS = 30


class _Whole(NamedTuple):
    shape: tuple[int, int]

    def applied_to(self, pictures: Any) -> Any:
        height, width = self.shape
        return pictures.filter("scale", width, height, flags="bicubic").filter("format", "rgb24")


def playing_seconds(path: Path) -> float:
    """Until the last picture ends, which takes no decoding to find."""
    declared, packets = probe(path, DEFAULT_LIMITS), scan_packets(path, DEFAULT_LIMITS)
    if packets.cut_short:
        raise VideoFailure(Reason.CORRUPT, "The file is cut short.")
    seconds = packets.end_seconds - declared.start_seconds
    if seconds <= 0:
        raise VideoFailure(Reason.CORRUPT, "Its pictures have no times.")
    DEFAULT_LIMITS.check_duration(seconds)
    return seconds


def count_frames(seconds: float) -> int:
    return max(1, math.ceil(round(seconds * _DECODING_FPS) * FPS / _DECODING_FPS))


def jpeg_frames(path: Path) -> list[bytes]:
    framing, step = _Whole(_shape_as_shown(path)), _DECODING_FPS // FPS
    frames = []
    for frame in Decoding(path, fps=_DECODING_FPS, framing=framing, frame_step=step):
        Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=80)
        frames.append(file.getvalue())
    return frames


def _shape_as_shown(path: Path) -> tuple[int, int]:
    """From the first picture, so that FFmpeg sees to rotation and non-square pixels."""
    sides = (f"max(1,round({_LONGER_SIDE}*min(1,{share})))" for share in ("dar", "1/dar"))
    pictures = ffmpeg.input(f"file:{path}", **input_options(DEFAULT_LIMITS))[STREAM]
    first = pictures.filter("scale", *sides).output("pipe:", vframes=1, f="rawvideo", c="pgm")
    with running(first.global_args("-nostdin", "-loglevel", "error").compile()) as child:
        size = re.match(rb"P5\s(\d+) (\d+)", b"".join(iter(child.read, b"")))
        if child.wait() or not size:
            raise VideoFailure(Reason.CORRUPT, child.complaint or "No picture decodes.")
    return int(size[2]), int(size[1])
