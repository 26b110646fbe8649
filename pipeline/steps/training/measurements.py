"""Measures what a new model needs to know of its labeled videos, besides its weights."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from localizer.classes.footage import KnownFootage
from localizer.decoding.nms import Suppression
from localizer.decoding.repetition import fitting_weight
from localizer.grid import resample
from localizer.model.localizer import Localizer
from localizer.settings import load_part
from pipeline.steps.training.job import Job
from pipeline.steps.training.selection import fixed_sample
from pipeline.store.features import read_features
from pipeline.store.stored_model import StoredModel

_VIDEOS_FOR_REPETITION, _VIDEOS_FOR_FOOTAGE, _VIDEOS_FOR_SCORES = 100, 1000, 8
_SNIPPETS_FOR_SCORES = 2304


def fitted_suppression(job: Job) -> Suppression:
    """Fits the weight of repetition to how alike the labeled actions within a video are."""
    if not job.recipe.measures_repetition:
        return job.suppression.model_copy(update={"repetition_weight": 0.0})
    if not job.videos.where(labeled=True):
        return job.suppression

    def on_grid(features: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features, grid = resample(features, job.store.space.grid, job.architecture.resample_to)
        return features, grid.to_positions(seconds)

    weight = fitting_weight(on_grid(*own) for own in _labeled(job, _VIDEOS_FOR_REPETITION))
    return job.suppression.model_copy(update={"repetition_weight": weight})


def known_footage(job: Job) -> KnownFootage | None:
    """Pseudo-labels never widen it, or each round would admit stranger footage."""
    if not job.recipe.knows_footage:
        return None
    labeled = [one.segments for one in job.videos.where(labeled=True) if one.segments is not None]
    if not labeled:
        return StoredModel(job.store, job.parent).footage if job.parent else None
    usual_seconds = float(np.median(np.diff(np.concatenate(labeled))))
    known = KnownFootage.of(_labeled(job, _VIDEOS_FOR_FOOTAGE), job.store.space.grid, usual_seconds)
    # A split asks for actions that are unlike the labeled ones. Only still pictures are left out.
    return known._replace(close_distance=np.inf) if known and job.base_classes else known


def usual_best_score(job: Job, model: Localizer, suppression: Suppression) -> float | None:
    """Returns the median of the best score with which the model would label each labeled video."""
    proposer = load_part("decoding.proposers", job.recipe.proposer_for(job.architecture))
    grid, best = job.store.space.grid, []
    for features, seconds in _labeled(job, _VIDEOS_FOR_SCORES, with_actions=True):
        first = int(grid.to_positions(seconds.min())) - _SNIPPETS_FOR_SCORES // 4
        part = features[max(0, min(first, len(features) - _SNIPPETS_FOR_SCORES)) :]
        part = part[:_SNIPPETS_FOR_SCORES]
        duration = grid.duration_seconds(len(part))
        (found,) = proposer.propose(model, [part], grid, [duration], suppression)
        best.append(found.scores.max(initial=0))
    if not best:
        return job.parent.training.best_score if job.parent and job.parent.training else None
    return round(float(np.median(best)), 3)


def _labeled(
    job: Job, count: int, with_actions: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the features of a sample of labeled videos, each with its segments in seconds."""
    videos = {
        video.id: (video.shard, video.segments)
        for video in job.videos.where(labeled=True)
        if video.segments is not None and (len(video.segments) or not with_actions)
    }
    by_shard = defaultdict(set)
    for video in fixed_sample(list(videos), count):
        by_shard[videos[video][0]].add(video)
    for shard, wanted in by_shard.items():
        for found in read_features(job.store, shard, wanted):
            yield found.features, videos[found.id][1]
