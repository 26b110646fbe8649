"""Which videos the page shows. The same store gives the same ones."""

import heapq
from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from pipeline.schema.records import fingerprint

Group = Literal["annotated", "best", "borderline", "empty", "random"]


def choose_videos(
    size: int,
    pool: Collection[str],
    mean_scores: Mapping[str, float | None],
    annotated: Collection[str],
) -> dict[Group, list[str]]:
    """The groups take turns, so that one with few videos leaves its share to the others."""
    scored = {video: score for video in pool if (score := mean_scores.get(video)) is not None}
    empty = (video for video in pool if video in mean_scores and video not in scored)
    queues: dict[Group, Iterator[str]] = {
        "annotated": iter(heapq.nsmallest(max(1, size // 4), annotated, key=fingerprint)),
        "best": iter(heapq.nlargest(size, scored, key=scored.__getitem__)),
        "borderline": iter(heapq.nsmallest(size, scored, key=scored.__getitem__)),
        "empty": iter(heapq.nsmallest(size, empty, key=fingerprint)),
        # Drawn another way, or it would repeat the first of the other draws.
        "random": iter(heapq.nlargest(size, pool, key=fingerprint)),
    }
    groups: dict[Group, list[str]] = {group: [] for group in queues}
    taken: set[str] = set()
    for _ in range(size):
        for group, queue in queues.items():
            video = next((video for video in queue if video not in taken), None)
            if video is not None and len(taken) < size:
                taken.add(video)
                groups[group].append(video)
    return {group: videos for group, videos in groups.items() if videos}
