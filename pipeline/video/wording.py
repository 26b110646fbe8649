"""From the words of yt-dlp and of the sites to a reason."""

import re
from collections.abc import Sequence

from pipeline.video.failures import Reason, SiteFailure, VideoFailure

# In this order: YouTube's throttling can begin with "Video unavailable".
_WORDING = {
    Reason.THROTTLED: r"not a bot|try again later|rate-limited|HTTP Error 429|captcha",
    Reason.SETUP: r"JavaScript runtime|PO Token|cookies are no longer valid|Netscape format"
    r"|No space left on device|Disk quota exceeded|Too many open files|ProxyError"
    r"|Unable to connect to proxy|HTTP Error 407|failed to load cookies",
    Reason.RESTRICTED: r"in your country|confirm your age|age-restricted|members|DRM protected"
    r"|HTTP Error 4(01|51)",
    Reason.LIVE: r"live event|Premieres in",
    Reason.GONE: r"Private video|is private|removed|terminated|copyright claim|Video unavailable"
    r"|video is (unavailable|no longer available|not available)|HTTP Error 4(04|10)",
    Reason.NOT_A_VIDEO: r"Unsupported URL|No video formats|file:// URLs|ffmpeg could not be found",
}
_UNREACHABLE = re.compile(
    r"Connection refused|name resolution|Failed to resolve|not known|unreachable|No route to host"
    r"|timed out|HTTP Error 50[234]",
    re.IGNORECASE,
)
# A missing JavaScript runtime is only a warning; the error is then one of these.
_NO_FORMATS = re.compile(r"No video formats|format is not available")


def classify(message: str) -> Reason:
    """An unknown message counts as a network fault, so that the video gets another try."""
    # Neither a file's name nor its address is the site's word.
    message = re.sub(r"https?://\S+|^\[generic\] .*?: ", "", message)
    matches = (reason for reason, words in _WORDING.items() if re.search(words, message, re.I))
    return next(matches, Reason.NETWORK)


def failure_for(message: str, warnings: Sequence[str] = ()) -> VideoFailure:
    reason = classify(message)
    if reason == Reason.NETWORK and _UNREACHABLE.search(message):
        return SiteFailure(reason, message)
    faults = [warning for warning in warnings if classify(warning) == Reason.SETUP]
    stale_cookies = [fault for fault in faults if "cookies" in fault]
    causes = faults if _NO_FORMATS.search(message) else stale_cookies
    if causes and reason != Reason.GONE:
        return VideoFailure(Reason.SETUP, f"{message} Before that: {causes[0]}")
    return (SiteFailure if reason == Reason.THROTTLED else VideoFailure)(reason, message)
