"""Accounting for every video of a scrape, although workers die and sites throttle."""

from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing

import pyarrow as pa

from pipeline.sources.ids import Video
from pipeline.store.features import Attempt
from pipeline.video.failures import Reason

# Ray remembers each task of a pass until the pass ends.
_VIDEOS_PER_PASS = 10_000

RunPass = Callable[[Sequence[Video], bool], Generator[pa.Table]]
"""Gives rows for most of the videos, some maybe twice. With True, a worker has one at a time."""


def account_for(
    videos: Sequence[Video],
    run_pass: RunPass,
    hosts_given_up: Callable[[], Collection[str]],
    dimension: int,
) -> Generator[pa.Table]:
    """One row for each video, except for those that a site which was given up was not asked for."""

    def still_wanted(candidates: Collection[Video]) -> list[Video]:
        hosts = hosts_given_up()
        return [video for video in candidates if video.copy or video.host not in hosts]

    def rows_of(part: Sequence[Video]) -> Generator[tuple[Video, pa.Table]]:
        waiting = {video.id: video for video in part}
        # A dying worker takes all its videos along. Alone, only the one at fault fails again.
        for alone, order in ((False, 1), (True, 1), (True, -1)):
            # Once in reverse, as the video after a deadly one can be sent to the dead worker.
            if due := still_wanted(waiting.values())[::order]:
                with closing(run_pass(due, alone)) as rows:
                    for row in rows:
                        if video := waiting.pop(row["id"][0].as_py(), None):
                            yield video, row
        for video in still_wanted(waiting.values()):
            message = "Its worker died each time, also with no other video."
            lost = Attempt(video.id, video.source, reason=Reason.CRASHED.value, message=message)
            yield video, lost.to_table(dimension)

    throttled: dict[Video, pa.Table] = {}
    for first in range(0, len(videos), _VIDEOS_PER_PASS):
        with closing(rows_of(videos[first : first + _VIDEOS_PER_PASS])) as rows:
            for video, row in rows:
                if row["reason"][0].as_py() == Reason.THROTTLED:
                    throttled[video] = row
                else:
                    yield row
    with closing(rows_of(list(throttled))) as rows:
        for video, row in rows:
            del throttled[video]
            yield row
    yield from throttled.values()
