"""What a file says about its video, and what FFmpeg may open to find out."""

import json
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.messages.errors import ActionmineError
from pipeline.video.child import running
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import Limits

# Containers only. Playlist formats would let a downloaded file make FFmpeg open other files.
_WHITELISTS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,flv,mpeg,mpegts,ogg,asf,mxf,gif,ivf,h264,hevc,m4v,"
    "mpegvideo,yuv4mpegpipe,rm,dv,nut",
}
# The first video stream that is not cover art.
STREAM = "V:0"
# Decoders round a frame's sides up to whole blocks.
_BLOCK = 128
# In these FFmpeg counts time from the first picture, also when the sound starts before it.
_TIMED_FROM_THE_VIDEO = ("mpegts", "mpeg")
# Sound encoders start a little early as a matter of course.
_SHORTEST_DELAY_SECONDS = 0.1


class Probe(NamedTuple):
    duration_seconds: float | None
    """As declared for the video stream, or else for the file."""
    delay_seconds: float
    """What FFmpeg's times lack to count from the start of playback."""
    start_seconds: float
    """When playback starts, on the file's own clock."""


def require_ffmpeg() -> None:
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        raise ActionmineError(
            "FFmpeg is not on the PATH. Install it, such as with `sudo apt-get install ffmpeg` "
            "or `brew install ffmpeg`."
        )


def probe(path: Path, limits: Limits) -> Probe:
    """Raises unless the file's headers describe a video within the limits."""
    if not path.is_file():
        raise VideoFailure(Reason.SETUP, f"This machine has no file {path}.")
    # An OSError now, since FFmpeg's refusal to read it would look like a damaged file.
    path.open("rb").close()
    with path.open("rb") as file:
        if re.match(rb"\s*<(!doctype|html|\?xml)", file.read(256), re.IGNORECASE):
            raise VideoFailure(Reason.NOT_A_VIDEO, "It is a web page.")
    entries = "stream=start_time,duration,width,height:format=start_time,duration,format_name"
    options = ["-of", "json", "-select_streams", STREAM, "-show_entries", entries]
    with running(ffprobe_command(path, limits, *options)) as child:
        report = b"".join(iter(child.read, b""))
        check_refused_frames(child.log, limits)
        status = child.wait()
    if b"not on whitelist" in child.log:
        raise VideoFailure(Reason.NOT_A_VIDEO, "It is not in a video container.")
    if status:
        raise VideoFailure(Reason.CORRUPT, child.complaint)
    found: dict[str, Any] = json.loads(report)
    if not found["streams"]:
        raise VideoFailure(Reason.NOT_A_VIDEO, "It has no video stream.")
    video = found["streams"][0]
    duration = video.get("duration") or found["format"].get("duration")
    seconds = float(duration) if duration else None
    limits.check_duration(seconds)
    limits.check_resolution(video.get("width"), video.get("height"))
    start = float(found["format"].get("start_time", 0))
    return Probe(seconds, _delay_seconds(video, found["format"]), start)


def _delay_seconds(video: dict[str, Any], container: dict[str, Any]) -> float:
    if container["format_name"] not in _TIMED_FROM_THE_VIDEO or "start_time" not in video:
        return 0
    delay = float(video["start_time"]) - float(container.get("start_time", video["start_time"]))
    return delay if delay >= _SHORTEST_DELAY_SECONDS else 0


def input_options(limits: Limits) -> dict[str, str]:
    return _WHITELISTS | {
        # A decoder refuses a huge frame before it takes memory for it.
        "max_pixels": str(min((limits.max_side + _BLOCK) ** 2, 2**31 - 1)),
        # By default FFmpeg stops looking for the first picture after a few seconds of sound.
        "analyzeduration": "300M",
    }


def check_refused_frames(log: bytes, limits: Limits) -> None:
    if size := re.search(rb"(?:Picture|Frame) size (\d+)x(\d+) exceeds", log):
        limits.check_resolution(int(size[1]), int(size[2]))


def ffprobe_command(path: Path, limits: Limits, *options: str) -> list[str]:
    # `ffmpeg.probe` has no deadline.
    guards = [word for name, value in input_options(limits).items() for word in (f"-{name}", value)]
    return ["ffprobe", "-loglevel", "error", *guards, *options, f"file:{path}"]
