"""The largest video that is worth fetching and decoding."""

from pipeline.video.failures import Reason, VideoFailure

MAX_SECONDS = 2.5 * 3600
MAX_DOWNLOAD_BYTES = 2**30


def check_duration(seconds: float | None) -> None:
    if seconds is not None and seconds > MAX_SECONDS:
        raise VideoFailure(
            Reason.TOO_LONG, f"It lasts {seconds:.0f} s or more; the limit is {MAX_SECONDS:.0f} s."
        )


def check_download_size(size: float | None) -> None:
    if size is not None and size > MAX_DOWNLOAD_BYTES:
        raise VideoFailure(
            Reason.TOO_LARGE, f"It has {size:.0f} bytes or more; the limit is {MAX_DOWNLOAD_BYTES}."
        )
