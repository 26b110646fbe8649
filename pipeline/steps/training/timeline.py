"""Learns a model's timeline from its labels, and in stage 2 from its teacher's answers too."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from localizer.segments import Proposals
from localizer.timeline.schedule import steps_for, total_steps
from localizer.timeline.scheme import UNNAMED, VideoLabels, scheme_for
from pipeline.annotations.class_names import class_key
from pipeline.annotations.dataset import AGNOSTIC_LABEL, class_keys, segments_of, times_and_labels
from pipeline.hardware.resources import plan_training
from pipeline.messages.formatting import counted
from pipeline.messages.progress import progress, say
from pipeline.schema.records import fingerprint
from pipeline.steps.detection.familiarity import Familiarity
from pipeline.steps.engine import Engine
from pipeline.steps.training.classes import ClassJob
from pipeline.steps.training.selection import fixed_sample
from pipeline.steps.training.timeline_streams import TimelineStreams
from pipeline.store.classes import readable_learned
from pipeline.store.lineage import extend_lineage
from pipeline.store.models import readable_card
from pipeline.store.stored_model import StoredModel
from pipeline.store.timelines import StoredTimeline, TimelineCard, put_timeline, readable_timeline

if TYPE_CHECKING:
    import torch

    from localizer.timeline.crops import Lesson
    from localizer.timeline.fitting import Fitting

# One stream of this much video is in memory at a time, for the labels and again for the pool.
_MOST_SECONDS = 12 * 3600


@dataclass(frozen=True)
class TimelineJob:
    """Fits the timeline of one model, whose probe is fitted already."""

    classes: ClassJob
    streams: TimelineStreams

    @cached_property
    def names(self) -> list[str]:
        """Labels without a name are a class only if they are points, or no action has a name."""
        labeled = self.classes.labeled
        lasting, points = (
            {key for own in kind.values() for key in class_keys(own)}
            for kind in (labeled.actions, labeled.points)
        )
        has_unnamed_class = lasting == {AGNOSTIC_LABEL} or AGNOSTIC_LABEL in points
        return self.classes.names + [AGNOSTIC_LABEL] * has_unnamed_class

    @cached_property
    def fingerprint(self) -> str | None:
        """It is None if the model gets no timeline, since its localizer knows all there is."""
        labeled, run = self.classes.labeled, self.classes.card.training
        if not (run and run.recipe.learns_timeline and self.names):
            return None
        if not (self.classes.names or self.streams.others or labeled.points):
            return None
        events = [(video, times_and_labels(own)) for video, own in sorted(labeled.events.items())]
        teacher = self._teacher and self._teacher.timeline
        return fingerprint(
            events,
            self.classes.fingerprint,
            self.streams.fingerprint_of(labeled.events),
            teacher and teacher.card.fingerprint,
        )

    def is_due(self) -> bool:
        run = self.classes.card.training
        if not (run and run.recipe.learns_timeline):
            return False
        stored = readable_timeline(self.classes.store, self.classes.card)
        return (stored and stored.card.fingerprint) != self.fingerprint

    def catch_up(self, engine: Engine) -> None:
        """Learns the probe and then the timeline, as far as they are due."""
        if self.classes.is_due():
            self.classes.run()
        if self.is_due():
            self.run(engine)

    def run(self, engine: Engine) -> None:
        store, card = self.classes.store, self.classes.card
        if self.fingerprint is None:
            put_timeline(store, card, None)
            return
        nodes = engine.nodes()
        workers, pool = plan_training(nodes, 1), self._chosen_pool()
        extend_lineage(store, card, pool)
        # A worker gets only what it needs, since a large store's ledgers take hundreds of MB.
        streams = self.streams.only([*self.classes.labeled.events, *pool])
        classes = replace(self.classes, ledger=streams.main_ledger, pool=None, embed=None)
        job = TimelineJob(classes, streams)

        def work(device: "torch.device", *_: int) -> None:
            import torch

            from pipeline.hardware.devices import on_threads

            # The process may be the user's own, with its own seed.
            with on_threads(workers.threads), torch.random.fork_rng([]), torch.enable_grad():
                put_timeline(store, card, job._fit(pool, device))

        if len(nodes) > 1 or workers.gpus:
            with engine.running():
                engine.train(work, workers)
        else:
            # A worker on this machine would only add the time that it takes to start.
            from pipeline.hardware.devices import best_device

            work(best_device())

    @cached_property
    def _teacher(self) -> StoredModel | None:
        """The model that labeled the pool, if its timeline is of the same classes."""
        store, run = self.classes.store, self.classes.card.training
        card = run and run.pseudo_labels and readable_card(store, run.pseudo_labels.model)
        model = StoredModel(store, card, is_lenient=True) if card else None
        return (
            model if model and model.timeline and model.timeline.card.names == self.names else None
        )

    def _fit(self, pool: list[str], device: "torch.device") -> StoredTimeline:
        from localizer.timeline.fitting import Fitting
        from pipeline.steps.detection.timeline import step_probe

        store, card, videos = self.classes.store, self.classes.card, self._chosen_videos()
        assert card.training
        assert self.fingerprint
        labels = [self._labels_of(video) for video in videos]
        scheme = scheme_for(labels, len(self.names), self.streams.finest_seconds)
        seconds = sum(own.duration_seconds for own in labels)
        steps = steps_for(seconds / scheme.step_seconds, is_stage2=card.training.parent is not None)
        steps = min(steps, card.training.recipe.steps or steps)
        fitting = Fitting(
            scheme,
            labels,
            self.streams.sources,
            lambda name: self.streams.read(name, videos),
            steps,
            card.training.seed,
            step_probe(readable_learned(store, card), self.names),
        )
        guessed = self._guesses(pool, fitting)
        fitting = replace(
            fitting,
            read=lambda name: self.streams.read(name, [*videos, *guessed]),
            guessed=list(guessed.values()),
        )
        with progress("timeline", total_steps(fitting.sources, steps), "steps") as set_progress:
            done = count(1)
            timeline = fitting.run(device, lambda: set_progress(next(done), ""))
        unlabeled = f" and {counted(len(guessed), 'unlabeled video')}" if guessed else ""
        say(
            f"{card.name} has learned a timeline with a step of {scheme.step_seconds:.2g} s, from "
            f"{counted(len(fitting.sources), 'stream')} of {counted(len(videos), 'labeled video')}"
            f"{unlabeled}."
        )
        description = TimelineCard(
            fingerprint=self.fingerprint,
            names=self.names,
            other_streams={name: store.on(name).space for name in self.streams.others},
            steps=steps,
            pool_videos=len(guessed),
            fitted=timeline.fitted,
        )
        return StoredTimeline(description, timeline.arrays())

    def _chosen_videos(self) -> list[str]:
        """Returns the labeled videos, or a sample that gives every class its share of the time."""
        events, stored = self.classes.labeled.events, self.classes.ledger.stored
        if sum(stored[video].duration_seconds for video in events) <= _MOST_SECONDS:
            return sorted(events)
        share, chosen, seconds = _MOST_SECONDS / (len(self.names) + 1), [], Counter[str]()
        for video in fixed_sample(list(events), len(events)):
            # A video without actions is all background.
            keys = class_keys(events[video]) or {""}
            if any(seconds[key] < share for key in keys):
                chosen.append(video)
                seconds.update(dict.fromkeys(keys, round(stored[video].duration_seconds + 1)))
        return sorted(chosen)

    def _labels_of(self, video: str) -> VideoLabels:
        labeled = self.classes.labeled
        seconds = self.classes.ledger.stored[video].duration_seconds
        index = {class_key(name): number for number, name in enumerate(self.names)}
        # Where two coders have marked the same segment, it counts once.
        events = sorted({(*one.span, class_key(one.label)) for one in labeled.events[video]})
        spans = np.reshape([one[:2] for one in events], (-1, 2)).clip(0, seconds)
        classes = np.array([index.get(one[2], UNNAMED) for one in events], int)
        return VideoLabels(
            Proposals(spans, np.ones(len(events)), classes),
            seconds,
            labeled.undecided.get(video, segments_of([])),
            has_only_points=video not in labeled.actions,
        )

    def _chosen_pool(self) -> list[str]:
        """Returns a sample of whole shards of the pool, if there is a teacher to label it."""
        ledger, pool = self.classes.ledger, self.classes.pool
        if not (self._teacher and pool):
            return []
        videos = pool.candidates if self.streams.others else pool.videos
        by_shard = ledger.by_shard(self.streams.among_all(videos))
        # Each round draws other shards, so that a large pool is seen more and more.
        shards = sorted(by_shard, key=lambda own: fingerprint(own, self.fingerprint))
        videos = [video for shard in shards for video in sorted(by_shard[shard])]
        ends = np.cumsum([ledger.stored[video].duration_seconds for video in videos])
        return videos[: np.searchsorted(ends, _MOST_SECONDS) + 1]

    def _guesses(self, pool: list[str], fitting: "Fitting") -> dict[str, "Lesson"]:
        """Returns the teacher's answers for these videos."""
        from localizer.timeline.teaching import guessed_lesson
        from pipeline.steps.detection.timeline import TimelineReader

        model, store = self._teacher, self.classes.store
        teacher = TimelineReader(model) if pool and model else None
        if not (model and teacher) or teacher.card.fitted.scheme != fitting.scheme:
            return {}
        familiarity = Familiarity(model.footage, store.space.grid)
        return {
            video.id: guessed_lesson(
                teacher.timeline,
                fitting.member_probes,
                teacher.streams_of(video),
                video.duration_seconds,
                familiarity.spans(video),
            )
            for video in self.classes.ledger.stream_features(store, pool)
        }
