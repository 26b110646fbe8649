"""One worker's endless, seeded stream of batches, with a bounded part of the store in memory."""

from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice
from typing import TypeVar

import numpy as np

from localizer.batches import Batch, Example, collate, random_crop
from localizer.grid import resample
from localizer.settings import Schedule
from pipeline.store.features import read_features
from pipeline.store.labels import read_labels
from pipeline.training.job import Job, TrainingVideo

LOAD_BYTES = 512 * 2**20
T = TypeVar("T")


def share_of(videos: Sequence[T], rank: int, num_workers: int) -> Sequence[T]:
    """Neighbours stay together, so that a shard is read by one worker, or by two at a border."""
    first, end = (len(videos) * border // num_workers for border in (rank, rank + 1))
    return videos[first : max(end, first + 1)]


def stream_batches(
    job: Job,
    schedule: Schedule,
    rank: int,
    num_workers: int,
    first_step: int = 0,
    load_bytes: int = LOAD_BYTES,
) -> Generator[tuple[list[str], Batch]]:
    """Each step's video ids and batch. It never ends, so no worker runs out before the others."""
    size = schedule.videos_per_worker
    videos = share_of(job.videos, rank, num_workers)
    order = _loads(videos, (job.seed, rank), job.store.space.dimension, load_bytes)
    loads = _ahead(_read_loads(job, _skip(order, first_step * size)), 1)
    examples = (example for load in loads for example in load)

    def batch_for(step: int) -> tuple[list[str], Batch]:
        rng = np.random.default_rng([job.seed, rank, step, 1])
        ids, whole = zip(*islice(examples, size), strict=True)
        crops = [random_crop(example, job.recipe.crop_snippets, rng) for example in whole]
        return list(ids), collate(crops, job.architecture.levels)

    with closing(loads):
        yield from _ahead(map(batch_for, count(first_step)), 2)


def _loads(
    videos: Sequence[TrainingVideo], seed: tuple[int, int], dimension: int, load_bytes: int
) -> Iterator[list[TrainingVideo]]:
    """Epoch after epoch: the shards in random order, a few at a time, their videos shuffled."""
    shards = _by_shard(videos)
    for epoch in count():
        rng = np.random.default_rng([*seed, epoch, 0])
        load: list[TrainingVideo] = []
        snippets = 0
        for position, index in enumerate(rng.permutation(len(shards)), 1):
            load += shards[index]
            snippets += sum(video.num_snippets for video in shards[index])
            if 2 * snippets * dimension >= load_bytes or position == len(shards):
                yield [load[other] for other in rng.permutation(len(load))]
                load, snippets = [], 0


def _skip(loads: Iterator[list[T]], num_videos: int) -> Iterator[list[T]]:
    for load in loads:
        if num_videos < len(load):
            yield load[num_videos:]
        num_videos = max(0, num_videos - len(load))


def _read_loads(
    job: Job, loads: Iterator[list[TrainingVideo]]
) -> Iterator[list[tuple[str, Example]]]:
    """What the load before held is not read again, so a share that fits is read once."""
    held: dict[str, Example] = {}
    for load in loads:
        held = {video.id: held[video.id] for video in load if video.id in held}
        for missing in _by_shard([video for video in load if video.id not in held]):
            held |= _read_examples(job, missing)
        yield [(video.id, held[video.id]) for video in load]


def _read_examples(job: Job, videos: list[TrainingVideo]) -> dict[str, Example]:
    store, shard = job.store, videos[0].shard
    seconds = {video.id: video.segments for video in videos if video.segments is not None}
    if job.label_set and len(seconds) < len(videos):
        pseudo = read_labels(store, job.label_set.folder, shard, job.label_set.threshold)
        seconds = {video: found.segments for video, found in pseudo.items()} | seconds
    examples = {}
    for video in read_features(store, shard, {video.id for video in videos}):
        features, grid = resample(video.features, store.space.grid, job.architecture.resample_to)
        examples[video.id] = Example(features, grid.to_positions(seconds[video.id]))
    return examples


def _by_shard(videos: Sequence[TrainingVideo]) -> list[list[TrainingVideo]]:
    shards = defaultdict(list)
    for video in videos:
        shards[video.shard].append(video)
    return list(shards.values())


def _ahead(endless: Iterator[T], distance: int) -> Generator[T]:
    """The same items, made on another thread before they are asked for."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, endless) for _ in range(distance))
        while True:
            item = coming.popleft().result()
            coming.append(thread.submit(next, endless))
            yield item
