"""Measures how fast this machine trains and labels, with a few steps on random features."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import torch

from localizer.decoding.nms import Suppression
from localizer.grid import SnippetGrid, resample
from localizer.learning.augmentation import FeatureStatistics
from localizer.learning.batches import Batch, Example, collate
from localizer.learning.recipe import Recipe
from localizer.model.architecture import Architecture
from localizer.model.frozen import freeze
from localizer.model.localizer import Localizer, build_localizer
from localizer.segments import Proposals
from localizer.settings import load_part
from localizer.timeline.crops import CropDrawer, Lesson
from localizer.timeline.folds import MEMBERS
from localizer.timeline.inputs import COMPONENTS, Source, views_of
from localizer.timeline.network import Network
from localizer.timeline.schedule import steps_of
from localizer.timeline.scheme import VideoLabels, scheme_for
from localizer.timeline.targets import targets_of
from localizer.timeline.training import train_network
from pipeline.hardware.devices import (
    best_device,
    computing_in,
    localizer_dtype,
    on_threads,
    takes_fast_paths,
    usable_threads,
)
from pipeline.steps.training.stream import view_of
from pipeline.steps.training.worker import new_trainer

_TRIAL_SECONDS = 1.0
_MOST_ROUNDS = 10
# A pass takes time in proportion to the length, so a longer video tells nothing more.
_MOST_SNIPPETS = 2304


class Trial:
    """Times a new model of one architecture on random videos."""

    def __init__(
        self, architecture: Architecture, dimension: int, lengths: Sequence[int], precision: str
    ) -> None:
        """`lengths` has the number of snippets of some of the store's videos."""
        self._architecture, self._dimension, self._precision = architecture, dimension, precision
        self._lengths, self._rng = lengths, np.random.default_rng(0)
        self._device = best_device()

    @cached_property
    def model_bytes(self) -> int:
        return sum(weight.nbytes for weight in self._new_model().state_dict().values())

    def step_seconds(self, recipe: Recipe, num_workers: int) -> float:
        schedule = recipe.schedule(len(self._lengths), num_workers)
        trainer = new_trainer(self._new_model(), recipe, schedule, self._device, self._precision)
        videos = [self._video(min(length, 2 * recipe.crop_snippets)) for length in self._lengths]
        statistics = FeatureStatistics.of([video.features for video in videos])

        def new_batch() -> Batch:
            chosen = self._rng.choice(len(videos), schedule.videos_per_worker)
            shape, rng = self._architecture, self._rng
            views = [view_of(videos[index], recipe, shape, statistics, rng) for index in chosen]
            return collate(views, shape.levels)

        # A training makes its batches on another thread, which runs beside a GPU's work.
        batch = new_batch()
        making, learning = _seconds_of(new_batch), _seconds_of(lambda: trainer.train_step(batch))
        return max(making, learning) if self._device.type == "cuda" else making + learning

    def pass_seconds(self, proposer: str) -> float:
        """Returns the time that labeling takes for one snippet."""
        width, device = self._architecture.width, self._device
        dtype = localizer_dtype(device, self._precision, width)
        model = freeze(self._new_model().to(device), dtype)
        model.decodes_on_device = takes_fast_paths(device, self._precision)
        lengths = [min(length, _MOST_SNIPPETS) for length in self._lengths]
        lengths = lengths if device.type == "cuda" else [round(np.mean(lengths))]
        videos = [self._video(length).features for length in lengths]
        arguments = model, videos, SnippetGrid(), lengths, Suppression()
        propose = load_part("decoding.proposers", proposer).propose
        with computing_in(dtype, device):
            return _seconds_of(lambda: propose(*arguments)) / sum(lengths)

    def timeline_seconds(self, sources: Mapping[str, Source], steps: int) -> float:
        """Returns the time that the networks of a timeline take to train."""
        return sum(
            steps_of(source, steps) * _timeline_step_seconds(source.flow_shape, self._device)
            for _, source in views_of(sources).values()
        )

    def _new_model(self) -> Localizer:
        with torch.random.fork_rng([]):
            return build_localizer(self._dimension, self._architecture)

    def _video(self, length: int) -> Example:
        features = self._rng.random((length, self._dimension), np.float32).astype(np.float16)
        seen, _ = resample(features, SnippetGrid(), self._architecture.resample_to)
        return Example(seen, np.array([[0.2, 0.4], [0.6, 0.7]]) * len(seen))


@cache
def _timeline_step_seconds(flow_shape: tuple[int, int, int] | None, device: torch.device) -> float:
    # Before its first scrape, a stream does not know its channels.
    flow_shape = flow_shape and (4, *flow_shape[1:])
    source, length = Source(SnippetGrid(), "motion" if flow_shape else "plain", flow_shape), 1000
    video = VideoLabels(Proposals(np.array([[10.0, 12.0]]), np.ones(1)), length / 8)
    scheme = scheme_for([video], 1, 1 / 4)
    lesson = Lesson([targets_of(video, scheme, length)] * MEMBERS, np.arange(length) % MEMBERS)
    inputs = np.ones((length, math.prod(flow_shape or [COMPONENTS])), np.float16)
    with on_threads(usable_threads()), torch.random.fork_rng([]), torch.enable_grad():
        drawer = CropDrawer([inputs], [lesson], source, scheme, MEMBERS, device)
        network = Network(MEMBERS, inputs.shape[1], scheme).to(device)
        return _seconds_of(lambda: train_network(network, drawer, scheme, 4, lambda: None)) / 4


def _seconds_of(work: Callable[[], object]) -> float:
    """Returns the median time of a few rounds, after one round to warm up."""
    work()
    times: list[float] = []
    while len(times) < _MOST_ROUNDS and sum(times) < _TRIAL_SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))
