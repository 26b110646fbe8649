"""The largest video that is worth fetching and decoding."""

from pipeline.schema.settings import Count, Rate, Settings
from pipeline.video.failures import Reason, VideoFailure


class Limits(Settings):
    title = "Limits on a video"

    max_seconds: Rate = 9000.0
    """Longer videos are refused."""
    max_megabytes: Rate = 1000
    """Larger downloads are refused."""
    max_side: Count = 8192
    """Videos with more pixels on their longer side are refused."""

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
