"""Telling a file that is cut short from a whole one, without decoding its pictures."""

from pathlib import Path

from pipeline.video.child import running
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import DEFAULT_LIMITS
from pipeline.video.probe import ffprobe_command

_SIGNS_OF_A_CUT = (b"moov atom not found", b"partial file", b"File ended prematurely")


def require_whole(path: Path) -> None:
    """For a download of undeclared length. What is plainly no video is left to the probe."""
    with running(ffprobe_command(path, DEFAULT_LIMITS, "-show_entries", "packet=size")) as child:
        while child.read():
            pass
        child.wait()
    if any(sign in child.log for sign in _SIGNS_OF_A_CUT):
        raise VideoFailure(Reason.NETWORK, f"The download is cut short. {child.complaint}")
