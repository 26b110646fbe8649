"""How fast an extractor feeds an encoder, against FFmpeg alone on the same cores."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.speed.material import by_typical_length
from benchmarks.speed.timing import Row, median_seconds
from pipeline.encoders.backbone import Backbone
from pipeline.encoders.embedding import Embedder
from pipeline.encoders.extractor import Extractor, feature_space
from pipeline.workers.resources import decoders_for


def decode_alone(path: Path, frame_step: int, piped: bool) -> None:
    """The quickest plain command for the same frames. They go to `cat`, or else nowhere."""
    scale = "scale=round(256*dar):256,format=gbrp,crop=224:224,format=rgb24"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-threads", "1", "-filter_threads", "1"]
    command += ["-i", path, "-vf", f"fps=30,framestep={frame_step},{scale}", "-threads", "1"]
    command += ["-an", "-f", "rawvideo", "-"]
    prefix = ["bash", "-o", "pipefail", "-c", '"$@" | cat', "-"] if piped else []
    subprocess.run([*prefix, *command], check=True, stdout=subprocess.DEVNULL)


def repeated(video: Path, times: int, folder: Path) -> Path:
    command = ["ffmpeg", "-v", "error", "-stream_loop", str(times - 1), "-i", video, "-c", "copy"]
    subprocess.run([*command, folder / video.name], check=True)
    return folder / video.name


def on_threads(work: Callable[[Path], object], videos: list[Path], threads: int) -> list:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, videos))


# All that a GPU would do is left out. Gathering its batches is not.
@patch.object(Embedder, "_encode", lambda _, staged: np.zeros((len(staged), 512), np.float16))
def measure_feeding(name: str, videos: list[Path], frame_step: int) -> list[Row]:
    cores, free = os.cpu_count(), Backbone(torch.nn.Identity(), 512, 224, (0, 0, 0), (1, 1, 1))
    extract = Extractor(free, feature_space("free", free, frame_step), "auto", threads=1).extract
    frames = sum(done.num_frames for done in on_threads(extract, videos, cores))
    ours, *alone = median_seconds(
        lambda: on_threads(extract, videos, decoders_for(cores, gpus=1)),
        lambda: on_threads(
            partial(decode_alone, frame_step=frame_step, piped=False), videos, cores
        ),
        lambda: on_threads(partial(decode_alone, frame_step=frame_step, piped=True), videos, cores),
        rounds=3,
    )
    work, rate = (
        f"feeding, videos of {name}, frame step {frame_step}",
        f"{frames / ours:,.0f} frames/s",
    )
    return [
        Row(work, rate, f"{frames / seconds:,.0f} by FFmpeg {where}", f"{seconds / ours:.0%}")
        for seconds, where in zip(alone, ("alone", "into a pipe"), strict=True)
    ]


def measure(data: Path, _: list[str]) -> Iterator[Row]:
    short = by_typical_length(data / "reels/videos")[: 3 * os.cpu_count()]
    with tempfile.TemporaryDirectory() as folder:
        long = [repeated(video, 8, Path(folder)) for video in short]
        for name, videos in (("3 minutes", long), ("20 s", short)):
            for frame_step in (1, 4):
                yield from measure_feeding(name, videos, frame_step)
