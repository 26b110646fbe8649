"""Whether enough of the pool is new for stage 2 to be trained again."""

import math
from typing import NamedTuple

from pipeline.messages.formatting import counted
from pipeline.store.history import Trained, last_trained
from pipeline.store.models import list_models
from pipeline.store.store import Store


class Retraining(NamedTuple):
    record: Trained
    """To store afterwards. Its rounds are the earlier models that stay in place of new ones."""
    reason: str
    postponed: str | None = None
    """Why new videos are not trained on yet."""


def plan_retraining(store: Store, now: Trained, min_new: int | str) -> Retraining:
    """`min_new` is a number of videos, or a percentage of the earlier pool."""
    before = last_trained(store)
    if before is None or not before.rounds or not set(before.rounds) <= set(list_models(store)):
        return Retraining(now, "no earlier refresh has left a stage 2")
    if before.plan != now.plan:
        return Retraining(now, "stage 1, the threshold or the annotated videos have changed")
    removed = now.removed_videos - before.removed_videos
    added = now.pool_videos - before.pool_videos + removed
    changed = abs(added) + abs(removed)
    if isinstance(min_new, str):
        min_new = math.ceil(float(min_new.removesuffix("%")) * before.pool_videos / 100)
    reason = (
        f"{counted(changed, 'video')} came or went since it was trained, "
        f"and --min-new asks for {min_new:,}"
    )
    if changed >= min_new:
        return Retraining(now, reason)
    return Retraining(before, reason, f"Stage 2 waits: {reason}." if changed else None)
