"""One worker's endless, seeded stream of batches."""

import math
from collections.abc import Generator
from contextlib import ExitStack, closing
from itertools import count

import numpy as np

from localizer.learning.augmentation import FeatureStatistics, perturb, stretched_crop
from localizer.learning.batches import Batch, Example, collate, random_crop
from localizer.learning.recipe import Schedule
from pipeline.training.job import Job
from pipeline.training.source import Source, ahead
from pipeline.training.videos import TrainingVideos

LOAD_BYTES = 512 * 2**20


def share_of(videos: TrainingVideos, rank: int, num_workers: int) -> TrainingVideos:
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
    size, share = schedule.videos_per_worker, job.recipe.labeled_share
    labeled = job.videos.where(labeled=True)
    if len(labeled) >= share * len(job.videos):
        rest, share = job.videos, 0
    else:
        rest = job.videos.where(labeled=False)

    def labeled_before(draw: int) -> int:
        # Workers take turns, so that every step has its share even at one video a worker.
        return math.floor(draw * share + rank / num_workers)

    with ExitStack() as exits:

        def source(videos: TrainingVideos, skip: int) -> Source:
            own = share_of(videos, rank, num_workers)
            return exits.enter_context(closing(Source(job, own, rank, skip, load_bytes)))

        done = first_step * size
        sources = [source(rest, done - labeled_before(done))]
        if share:
            sources.append(source(labeled, labeled_before(done)))
        statistics = sources[0].statistics

        def batch_for(step: int) -> tuple[list[str], Batch]:
            rng = np.random.default_rng([job.seed, rank, step, 1])
            draws = range(step * size, (step + 1) * size)
            chosen = [sources[labeled_before(n + 1) - labeled_before(n)].take() for n in draws]
            views = [_view(job, example, statistics, rng) for _, example in chosen]
            return [video for video, _ in chosen], collate(views, job.architecture.levels)

        yield from ahead(map(batch_for, count(first_step)), 2)


def _view(
    job: Job, video: Example, statistics: FeatureStatistics, rng: np.random.Generator
) -> Example:
    if job.recipe.name == "paper":
        return random_crop(video, job.recipe.crop_snippets, rng)
    # A model of a fixed length never meets another.
    crop = random_crop if job.architecture.resample_to else stretched_crop
    return perturb(crop(video, job.recipe.crop_snippets, rng), video, statistics, rng)
