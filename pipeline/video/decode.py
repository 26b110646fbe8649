"""Decoding one video to cropped RGB frames, in an FFmpeg child process with a deadline."""

import re
import select
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import ffmpeg
import numpy as np

from pipeline.video.child import STALL_SECONDS
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import DEFAULT_LIMITS, Limits
from pipeline.video.probe import STREAM, input_options, probe


class Decoding:
    """Iterates over every `frame_step`-th frame at `fps`, each `(crop, crop, 3)` uint8."""

    def __init__(
        self,
        path: Path,
        *,
        fps: float,
        resize: int,
        crop: int,
        frame_step: int,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        self.num_frames = 0
        """All frames at `fps`, the skipped ones too. Known once the iteration has ended."""
        self._path, self._fps, self._frame_step = path, fps, frame_step
        self._resize, self._crop, self._limits = resize, crop, limits

    def __iter__(self) -> Iterator[np.ndarray]:
        declared_seconds = probe(self._path, self._limits).duration_seconds
        with tempfile.TemporaryDirectory(prefix="actionmine-") as scratch:
            log, progress = Path(scratch, "log"), Path(scratch, "progress")
            with (
                log.open("wb") as log_file,
                subprocess.Popen(
                    self._command(progress),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log_file,
                    bufsize=0,
                ) as process,
            ):
                try:
                    assert process.stdout is not None
                    yield from self._read_frames(process.stdout)
                    process.wait(STALL_SECONDS)
                finally:
                    process.kill()
            complaint = _last_lines(log.read_bytes())
            if process.returncode:
                # 255 is FFmpeg's own exit after a signal: no evidence against the file.
                killed = process.returncode < 0 or process.returncode == 255
                message = complaint or f"FFmpeg ended with status {process.returncode}."
                raise VideoFailure(Reason.CRASHED if killed else Reason.CORRUPT, message)
            counts = re.findall(r"^frame=(\d+)", progress.read_text(), re.MULTILINE)
        self.num_frames = int(counts[-1]) if counts else 0
        seconds = self.num_frames / self._fps
        # FFmpeg succeeds on a file that is cut short. Headers alone can be wrong, so it takes both.
        if not self.num_frames or (complaint and seconds < (declared_seconds or 0) - 0.5):
            message = f"Only {seconds:.1f} s of {declared_seconds or 0:.1f} s decode. {complaint}"
            raise VideoFailure(Reason.CORRUPT, message.strip())

    def _command(self, progress: Path) -> list[str]:
        video = ffmpeg.input(f"file:{self._path}", threads=2, **input_options(self._limits))[STREAM]
        resampled = video.filter("fps", self._fps, start_time=0).split()
        # `dar` takes non-square pixels into account, and FFmpeg has already applied any rotation.
        frames = (
            resampled[1]
            .filter("select", f"not(mod(n,{self._frame_step}))")
            # Without gaps in their times, FFmpeg does not repeat frames to fill them.
            .filter("setpts", "N")
            .filter(
                "scale",
                f"round({self._resize}*max(dar,1))",
                f"round({self._resize}/min(dar,1))",
                flags="bicubic",
            )
            .filter("format", "rgb24")
            .filter("crop", self._crop, self._crop)
        )
        # The first output costs nothing and makes the progress report count every frame.
        outputs = ffmpeg.merge_outputs(
            resampled[0].output("-", format="null"),
            frames.output("pipe:", format="rawvideo", r=self._fps),
        )
        return outputs.global_args(
            *("-nostdin", "-loglevel", "error", "-filter_complex_threads", "1"),
            *("-progress", f"file:{progress}", "-stats_period", "3600"),
        ).compile()

    def _read_frames(self, pipe: IO[bytes]) -> Iterator[np.ndarray]:
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        position = 0
        while True:
            frame = np.empty((self._crop, self._crop, 3), np.uint8)
            unfilled = frame.data.cast("B")
            while unfilled:
                if not waiting.poll(STALL_SECONDS * 1000):
                    message = f"FFmpeg gave no frame for {STALL_SECONDS:g} s."
                    raise VideoFailure(Reason.CRASHED, message)
                size = pipe.readinto(unfilled)  # type: ignore[attr-defined]
                if not size:
                    return
                unfilled = unfilled[size:]
            # Some files declare no duration.
            self._limits.check_duration(position / self._fps)
            position += self._frame_step
            yield frame


def _last_lines(log: bytes) -> str:
    return " ".join(log.decode(errors="replace").splitlines()[-2:])
