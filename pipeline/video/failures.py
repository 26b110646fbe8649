"""Why a video can fail, and which failures are worth another try."""

from enum import StrEnum

MAX_ATTEMPTS = 3


class Reason(StrEnum):
    GONE = "gone"
    RESTRICTED = "restricted"
    THROTTLED = "throttled"
    SETUP = "setup"
    NETWORK = "network"
    TOO_LONG = "too_long"
    TOO_LARGE = "too_large"
    LIVE = "live"
    NOT_A_VIDEO = "not_a_video"
    CORRUPT = "corrupt"
    CRASHED = "crashed"


_NOT_THE_VIDEOS_FAULT = {Reason.THROTTLED, Reason.SETUP}
_PASSING = {Reason.NETWORK, Reason.CRASHED, Reason.LIVE}


def worth_retrying(reason: str, attempts: int) -> bool:
    return reason in _NOT_THE_VIDEOS_FAULT or (reason in _PASSING and attempts < MAX_ATTEMPTS)


class VideoFailure(Exception):
    """One video cannot be used. A scrape records it and goes on."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def describe_failure(error: Exception) -> tuple[str, str]:
    """The reason and the message to record. Whatever one video causes, the scrape goes on."""
    if isinstance(error, VideoFailure):
        return error.reason.value, str(error)
    reason = Reason.SETUP if isinstance(error, OSError) else Reason.CRASHED
    return reason.value, f"{type(error).__name__}: {error}"
