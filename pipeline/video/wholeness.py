"""The check of a download whose length the server did not declare."""

from pathlib import Path

from pipeline.video.containers import has_stray_bytes
from pipeline.video.failures import Reason, VideoFailure
from pipeline.video.limits import DEFAULT_LIMITS
from pipeline.video.packets import scan_packets


def require_whole(path: Path, in_fragments: bool = False) -> None:
    """What is plainly no video passes, so that the probe can name it."""
    if in_fragments and has_stray_bytes(path):
        raise VideoFailure(Reason.NETWORK, "A fragment of the download is cut short.")
    if scan_packets(path, DEFAULT_LIMITS).cut_short:
        message = f"The download is cut short, after {path.stat().st_size} bytes."
        raise VideoFailure(Reason.NETWORK, message)
