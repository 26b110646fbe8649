"""Decoding one video to cropped RGB frames, in an FFmpeg child process with a deadline."""

import json
import re
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import ffmpeg
import numpy as np

from pipeline.errors import ActionmineError
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import DEFAULT_LIMITS

STALL_SECONDS = 120.0
# Containers only. Playlist formats would let a downloaded file make FFmpeg open other files.
_INPUT_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,flv,mpeg,mpegts,ogg,asf,mxf,gif,ivf,h264,hevc,m4v,"
    "mpegvideo,yuv4mpegpipe,rm,dv,nut",
}
# The first video stream that is not cover art.
_STREAM = "V:0"


def require_ffmpeg() -> None:
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        raise ActionmineError(
            "FFmpeg is not on the PATH. Install it, such as with `sudo apt-get install ffmpeg` "
            "or `brew install ffmpeg`."
        )


class Decoding:
    """Iterates over every `frame_step`-th frame at `fps`, each `(crop, crop, 3)` uint8."""

    def __init__(self, path: Path, *, fps: float, resize: int, crop: int, frame_step: int) -> None:
        self.num_frames = 0
        """All frames at `fps`, the skipped ones too. Known once the iteration has ended."""
        self._path, self._fps, self._frame_step = path, fps, frame_step
        self._resize, self._crop = resize, crop

    def __iter__(self) -> Iterator[np.ndarray]:
        declared_seconds = _probe_duration(self._path)
        DEFAULT_LIMITS.check_duration(declared_seconds)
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
        video = ffmpeg.input(f"file:{self._path}", threads=2, **_INPUT_OPTIONS)[_STREAM]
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
            DEFAULT_LIMITS.check_duration(position / self._fps)
            position += self._frame_step
            yield frame


def _probe_duration(path: Path) -> float | None:
    """The declared length of the video stream, or else of the file, if there is one."""
    if not path.is_file():
        raise VideoFailure(Reason.SETUP, f"This machine has no file {path}.")
    # `ffmpeg.probe` has no deadline.
    command = ["ffprobe", "-loglevel", "error", "-of", "json", "-select_streams", _STREAM]
    command += [word for name, value in _INPUT_OPTIONS.items() for word in (f"-{name}", value)]
    command += ["-show_entries", "stream=duration:format=duration", f"file:{path}"]
    try:
        probe = subprocess.run(command, capture_output=True, timeout=STALL_SECONDS)
    except subprocess.TimeoutExpired:
        raise VideoFailure(Reason.CRASHED, f"ffprobe hung for {STALL_SECONDS:g} s.") from None
    if b"not on whitelist" in probe.stderr:
        raise VideoFailure(Reason.NOT_A_VIDEO, "It is not in a video container.")
    if probe.returncode:
        reason = Reason.CRASHED if probe.returncode < 0 else Reason.CORRUPT
        raise VideoFailure(reason, _last_lines(probe.stderr))
    found: dict[str, Any] = json.loads(probe.stdout)
    if not found["streams"]:
        raise VideoFailure(Reason.NOT_A_VIDEO, "It has no video stream.")
    duration = found["streams"][0].get("duration") or found["format"].get("duration")
    return float(duration) if duration else None


def _last_lines(log: bytes) -> str:
    return " ".join(log.decode(errors="replace").splitlines()[-2:])
