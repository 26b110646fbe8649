"""The largest video that is worth fetching and decoding."""

from dataclasses import dataclass

from pipeline.video.failures import Reason, VideoFailure


@dataclass(frozen=True)
class Limits:
    max_seconds: float = 2.5 * 3600
    max_megabytes: float = 1000
    """Of a download."""
    max_side: int = 8192
    """The longer side of a frame, in pixels."""

    def check_duration(self, seconds: float | None) -> None:
        if seconds is not None and seconds > self.max_seconds:
            message = f"It lasts {seconds:.0f} s or more; --max-seconds is {self.max_seconds:g}."
            raise VideoFailure(Reason.TOO_LONG, message)

    def check_bytes(self, size: float | None) -> None:
        if size is not None and size > self.max_megabytes * 1e6:
            message = (
                f"It has {size / 1e6:g} MB or more; --max-megabytes is {self.max_megabytes:g}."
            )
            raise VideoFailure(Reason.TOO_LARGE, message)

    def check_resolution(self, width: int | None, height: int | None) -> None:
        if max(width or 0, height or 0) > self.max_side:
            message = f"It has {width} x {height} pixels; --max-side is {self.max_side}."
            raise VideoFailure(Reason.TOO_LARGE, message)


DEFAULT_LIMITS = Limits()
