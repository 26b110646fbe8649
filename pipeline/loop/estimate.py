"""Estimates the time and the disk space that each due step of a refresh will take."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

from localizer.timeline.inputs import views_of
from localizer.timeline.schedule import steps_for
from pipeline.annotations.dataset import AGNOSTIC_LABEL, class_keys
from pipeline.engines.ray.engine import has_cluster
from pipeline.hardware.resources import plan_inference, plan_training
from pipeline.loop.plan import Step
from pipeline.loop.planning import Planner
from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import say
from pipeline.schema.records import Record
from pipeline.steps.engine import Engine
from pipeline.steps.scraping.estimate import CLIP_DIMENSION, estimate_scrape
from pipeline.steps.scraping.planning import ScrapePlan
from pipeline.steps.training.selection import fixed_sample
from pipeline.store.activity import Command, read_activity
from pipeline.store.space import FeatureSpace

if TYPE_CHECKING:
    from pipeline.steps.training.speed_trial import Trial

_SAMPLE_VIDEOS = 16
# Measured on 2 cores: for reading, planning and writing, and for starting Ray's workers.
_STEP_SECONDS, _RAY_SECONDS = 1, 20
# Naming and suppression, as many times the model's pass.
_SCORING_PASSES = 10
_LABEL_BYTES_A_VIDEO, _RECORD_BYTES = 2000, 20_000
_NETWORK_BYTES = 2_200_000


class Cost(Record):
    """Holds the estimate for one step."""

    seconds: float | None
    """This is None if the time could not be measured."""
    bytes: int
    """How much the step adds to the store."""


class Estimator:
    """Measures on this machine. For a cluster it has only what the store has recorded."""

    def __init__(
        self,
        planner: Planner,
        scrape: ScrapePlan | None,
        find_space: Callable[[], FeatureSpace],
        engine: Engine,
        precision: str,
    ) -> None:
        """`find_space` returns the scrape's feature space, for which it may load the encoder."""
        self._planner, self._scrape, self._find_space = planner, scrape, find_space
        self._engine, self._precision = engine, precision
        self._can_measure = engine.in_process or not has_cluster()
        self._space, self._coming_snippets = planner.store.space, 1

    def costs(self, steps: Sequence[Step]) -> dict[str, Cost]:
        """Returns each due step's cost. The scrape goes first, since it tells the videos'
        lengths."""
        due = [step for step in steps if step.due]
        new_models = sum(step.name.startswith(("stage", "control")) for step in due)
        costs = {}
        for step in due:
            if step.name == "scrape":
                costs[step.name] = self._scraping()
            elif step.name.startswith(("stage", "control")):
                costs[step.name] = self._training(step)
            elif step.name.startswith("label"):
                costs[step.name] = self._labeling(step)
            elif step.name in ("gate", "scores") and step.videos:
                costs[step.name] = self._scoring(step, max(1, new_models))
            elif step.name.startswith("score"):
                costs[step.name] = self._scoring(step, 1)
            elif step.name.startswith("learn classes"):
                seconds = self._timeline(is_stage2=False).seconds or 0
                costs[step.name] = Cost(seconds=seconds + _STEP_SECONDS, bytes=_RECORD_BYTES)
            else:
                costs[step.name] = Cost(seconds=_STEP_SECONDS, bytes=_RECORD_BYTES)
        return costs

    def _scraping(self) -> Cost:
        assert self._scrape
        estimate = estimate_scrape(self._scrape, self._space)
        seconds = None if estimate.hours is None else 3600 * estimate.hours
        if seconds is None and self._can_measure:
            try:
                seconds = self._measure_scraping(self._scrape, estimate.video_seconds)
            except ActionmineError as error:
                say(f"The scrape's time is not known. {error}")
            estimate = estimate_scrape(self._scrape, self._space)
            seconds = seconds and max(seconds, 3600 * (estimate.least_hours or 0))
        frames = self._space.fps * estimate.video_seconds / estimate.videos
        self._coming_snippets = self._space.grid.num_snippets(round(frames))
        return Cost(seconds=seconds, bytes=round(1e9 * estimate.gigabytes))

    def _measure_scraping(self, scrape: ScrapePlan, video_seconds: float) -> float | None:
        say("Measuring this machine for a few seconds.")
        started = time.perf_counter()
        from pipeline.steps.scraping.speed_trial import encoding_speed

        self._space = self._find_space()
        loading = time.perf_counter() - started
        nodes = self._engine.nodes()
        worker = plan_inference(nodes, 1, 1)
        due, others = scrape.due_in_any_stream, [space for space, _ in scrape.also_due]
        seconds = 0.0
        # The videos that the main stream has already come last, and take only the other streams.
        groups = (scrape.due, [self._space, *others]), (due[len(scrape.due) :], others)
        for videos, spaces in groups:
            if videos:
                speed = encoding_speed(scrape, videos, spaces, worker, self._precision)
                if not speed:
                    return None
                seconds += video_seconds * len(videos) / len(due) / speed
        gpus = min(sum(node.gpus for node in nodes), len(due))
        return loading + self._overhead + seconds / max(1, gpus)

    def _training(self, step: Step) -> Cost:
        settings = self._planner.training
        recipe = settings.recipe_for(self._planner.preset, stage=1 if step.name == "stage 1" else 2)
        workers = plan_training(self._engine.nodes(), settings.workers, recipe.batch_size)
        steps = recipe.schedule(step.videos, workers.count).steps
        if self._can_measure:
            import torch

            from pipeline.hardware.devices import on_threads

            with on_threads(workers.threads), torch.random.fork_rng([]), torch.enable_grad():
                work: float | None = steps * self._trial.step_seconds(recipe, workers.count)
        else:
            work = self._as_recorded("train", steps * recipe.batch_size / workers.count)
        timeline = self._timeline(is_stage2=step.name != "stage 1")
        seconds = work and work + (timeline.seconds or 0) + self._overhead
        return Cost(seconds=seconds, bytes=self._trial.model_bytes + timeline.bytes)

    def _timeline(self, is_stage2: bool) -> Cost:
        """Takes the finest stream's step for the timeline's, which may be a little longer."""
        planner, settings = self._planner, self._planner.training
        labeled, streams = planner.labeled.events, planner.streams
        has_names = any(class_keys(own) - {AGNOSTIC_LABEL} for own in labeled.values())
        if not (planner.preset.stage1.learns_timeline and (has_names or streams.others)):
            return Cost(seconds=0, bytes=0)
        grid, stored = self._space.grid, planner.ledger.stored
        snippets = sum(stored[video].num_snippets or self._coming_snippets for video in labeled)
        steps = steps_for(grid.duration_seconds(snippets) / streams.finest_seconds, is_stage2)
        steps, sources = min(steps, settings.steps or steps), streams.sources
        seconds = self._trial.timeline_seconds(sources, steps) if self._can_measure else None
        return Cost(seconds=seconds, bytes=_NETWORK_BYTES * len(views_of(sources)))

    def _labeling(self, step: Step) -> Cost:
        nodes, preset = self._engine.nodes(), self._planner.preset
        if self._can_measure:
            proposer = preset.stage1.proposer_for(preset.architecture)
            gpus = max(1, sum(node.gpus for node in nodes))
            work: float | None = self._passes(proposer, step.videos) / gpus
        else:
            workers = plan_inference(nodes, None, max(1, step.videos))
            work = self._as_recorded("label", step.videos / workers.count)
        seconds = None if work is None else work + self._overhead
        return Cost(seconds=seconds, bytes=step.videos * _LABEL_BYTES_A_VIDEO)

    def _scoring(self, step: Step, models: int) -> Cost:
        """Scoring runs in this process on any engine."""
        work = _SCORING_PASSES * self._passes("single_pass", step.videos)
        return Cost(seconds=models * (work + _STEP_SECONDS), bytes=models * _RECORD_BYTES)

    def _passes(self, proposer: str, videos: int) -> float:
        from pipeline.hardware.devices import on_threads, usable_threads

        with on_threads(usable_threads()):
            return videos * fmean(self._lengths) * self._trial.pass_seconds(proposer)

    def _as_recorded(self, command: Command, videos_each: float) -> float | None:
        store = self._planner.store
        totals = read_activity(store, command).totals.get(command)
        return (
            videos_each * totals.working_seconds / totals.videos
            if totals and totals.videos
            else None
        )

    @property
    def _overhead(self) -> float:
        return _STEP_SECONDS if self._engine.in_process else _RAY_SECONDS

    @cached_property
    def _lengths(self) -> list[int]:
        stored = self._planner.ledger.stored
        sample = fixed_sample(list(stored), _SAMPLE_VIDEOS)
        return [stored[video].num_snippets or self._coming_snippets for video in sample]

    @cached_property
    def _trial(self) -> "Trial":
        from pipeline.steps.training.speed_trial import Trial

        architecture = self._planner.training.architecture_for(self._planner.preset)
        dimension = self._space.dimension or CLIP_DIMENSION
        return Trial(architecture, dimension, self._lengths, self._precision)
