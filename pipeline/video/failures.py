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
