"""Whether enough of the pool is new for stage 2 to be trained again."""

import math
from typing import NamedTuple

from pipeline.formatting import counted
from pipeline.store.history import Trained


class Change(NamedTuple):
    videos: int
    """Added to the pool or removed since stage 2 was trained."""
    needed: int

    @property
    def is_enough(self) -> bool:
        return self.videos >= self.needed

    def describe(self) -> str:
        return (
            f"Stage 2 waits: {counted(self.videos, 'video')} came or went since it was trained, "
            f"and --min-new asks for {self.needed:,}."
        )


def change_since(
    before: Trained, pool_videos: int, removed_videos: int, min_new: int | str
) -> Change:
    """`min_new` is a number of videos, or a percentage of the earlier pool."""
    removed = removed_videos - before.removed_videos
    added = pool_videos - before.pool_videos + removed
    if isinstance(min_new, str):
        min_new = math.ceil(float(min_new.removesuffix("%")) * before.pool_videos / 100)
    return Change(abs(added) + abs(removed), min_new)
