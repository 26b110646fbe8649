"""Fits a timeline: a network for each stream, and then all that held-out labels decide."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from localizer.timeline.calibration import try_decoding
from localizer.timeline.crops import CropDrawer, Lesson
from localizer.timeline.decoding import DECODINGS
from localizer.timeline.folds import MEMBERS, assign_folds, holds_out_videos
from localizer.timeline.fusion import (
    Opinion,
    join_classes,
    joined_targets,
    weigh_classes,
    weigh_logits,
)
from localizer.timeline.grammar import grammar_of
from localizer.timeline.inputs import Reduction, Source, sample_of, views_of
from localizer.timeline.model import Reader, Timeline, by_reach
from localizer.timeline.network import Network
from localizer.timeline.probing import PROBE, StepProbe, probe_without
from localizer.timeline.schedule import steps_of
from localizer.timeline.scheme import UNNAMED, Scheme, VideoLabels
from localizer.timeline.summary import Fitted, HeldOut
from localizer.timeline.targets import Targets, targets_of
from localizer.timeline.training import train_network

_SAMPLED_ROWS = 6000


@dataclass(frozen=True)
class Fitting:
    """Holds what a timeline learns from. One stream is in memory at a time."""

    scheme: Scheme
    videos: Sequence[VideoLabels]
    sources: Mapping[str, Source]
    read: Callable[[str], list[np.ndarray]]
    """Returns a stream's features for the labeled videos, and then for the guessed ones."""
    steps: int
    """A network of motion learns from this many batches."""
    seed: int = 0
    probe: StepProbe | None = None
    """It was fitted to all labels, on the first stream."""
    guessed: Sequence[Lesson] = ()
    """These are a teacher's answers for unlabeled videos."""

    def run(self, device: torch.device, on_step: Callable[[], None] = lambda: None) -> Timeline:
        readers: dict[str, Reader] = {}
        held_out: dict[str, Opinion] = {}
        for name, (stream, source) in views_of(self.sources).items():
            readers[name], opinions = self.train_reader(stream, source, device, on_step)
            held_out |= by_reach(name, opinions)
        return Timeline(self.fit_to(held_out), readers, self.probe)

    def train_reader(
        self, stream: str, source: Source, device: torch.device, on_step: Callable[[], None]
    ) -> tuple[Reader, list[Opinion]]:
        """Also returns its opinions on the labeled videos, end to end, as far as held out."""
        scheme, features = self.scheme, self.read(stream)
        rows = 1 + _SAMPLED_ROWS // len(features)
        reduction = Reduction.fitted(source, [sample_of(own, source, rows) for own in features])
        lessons = [*self._lessons, *self.guessed]
        inputs = [
            reduction.apply(own, source, scheme, len(lesson.folds))
            for own, lesson in zip(features, lessons, strict=True)
        ]
        del features
        torch.manual_seed(self.seed)
        student = Network(MEMBERS, reduction.dimension, scheme).to(device)
        drawer = CropDrawer(inputs, lessons, source, scheme, MEMBERS, device)
        teacher = train_network(student, drawer, scheme, steps_of(source, self.steps), on_step)
        reader = Reader(stream, source, reduction, teacher)
        labeled = zip(inputs, self._lessons, strict=False)
        by_video = [reader.answers(own, scheme).of(lesson.folds) for own, lesson in labeled]
        return reader, [_end_to_end(own) for own in zip(*by_video, strict=True)]

    def fit_to(self, held_out: Mapping[str, Opinion]) -> Fitted:
        """Weighs the held-out opinions, and learns how often their joint answer is right."""
        scheme, videos = self.scheme, self.videos
        truth = joined_targets([lesson.targets[0] for lesson in self._lessons])
        true_classes = np.concatenate([video.segments.classes for video in videos])
        count = len(true_classes)

        parts = {name: own.presence for name, own in held_out.items()}
        for_presence = weigh_logits(parts, truth.presence, truth.weights, count)
        presence = for_presence.join(parts)
        parts = {name: own.boundary for name, own in held_out.items()}
        for_boundary = weigh_logits(parts, truth.boundary, truth.weights, count)
        boundary = for_boundary.join(parts)
        parts = {name: own.classes for name, own in held_out.items()}
        if self.probe:
            parts[PROBE] = self._held_out_probe(presence)
        for_classes = weigh_classes(parts, self._learnable(truth), scheme, count)
        classes = join_classes(for_classes, parts, scheme)

        grammars = [grammar_of(videos, scheme, track) for track in range(len(scheme.tracks))]
        parts_by_video = (self._by_video(part) for part in (classes, presence, boundary))
        opinions = list(map(Opinion, *parts_by_video))
        trials = [try_decoding(own, opinions, videos, scheme, grammars) for own in DECODINGS]
        best = max(trials, key=lambda trial: trial.merit)
        named = true_classes[true_classes != UNNAMED]
        return Fitted(
            scheme=scheme,
            members=MEMBERS,
            grammars=grammars,
            classes=for_classes,
            presence=for_presence,
            boundary=for_boundary,
            decoding=best.decoding,
            for_segments=best.for_segments,
            for_points=best.for_points,
            cutoff=best.cutoff,
            held_out=HeldOut(
                videos=len(videos) if holds_out_videos(len(videos)) else 0,
                true_counts=np.bincount(named, minlength=scheme.num_classes).tolist(),
                classes=best.judged.classes.tolist(),
                scores=best.scores.round(4).tolist(),
                is_right=best.judged.is_right.tolist(),
            ),
        )

    @cached_property
    def _lessons(self) -> list[Lesson]:
        scheme = self.scheme
        targets = [targets_of(v, scheme, scheme.num_steps(v.duration_seconds)) for v in self.videos]
        folds = assign_folds(targets, self.seed)
        return [Lesson([own] * MEMBERS, fold) for own, fold in zip(targets, folds, strict=True)]

    def _by_video(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.cumsum([len(lesson.folds) for lesson in self._lessons])[:-1])

    def _learnable(self, truth: Targets) -> np.ndarray:
        """Returns the true classes, but for those that a step's member has not been taught."""
        folds = np.concatenate([lesson.folds for lesson in self._lessons])
        is_taught = np.stack([truth.classes[folds != m].sum(axis=0) >= 1 for m in range(MEMBERS)])
        return truth.classes * truth.weights[:, self.scheme.track_of] * is_taught[folds]

    @cached_property
    def member_probes(self) -> list[StepProbe | None]:
        """Each has learned from the same labels as its member."""
        if self.probe is None:
            return [None] * MEMBERS
        folds, (features, source) = [lesson.folds for lesson in self._lessons], self._first_stream()
        texts = self.probe.probe.texts
        return [
            probe_without(fold, self.videos, features, folds, source.grid, self.scheme, texts)
            for fold in range(MEMBERS)
        ]

    def _first_stream(self) -> tuple[list[np.ndarray], Source]:
        name, source = next(iter(self.sources.items()))
        return self.read(name)[: len(self.videos)], source

    def _held_out_probe(self, presence: np.ndarray) -> np.ndarray:
        scheme, folds = self.scheme, [lesson.folds for lesson in self._lessons]
        features, source = self._first_stream()
        result = np.zeros((len(presence), scheme.num_classes), np.float32)
        for fold, probe in enumerate(self.member_probes):
            each = zip(
                self._by_video(result), self._by_video(presence), features, folds, strict=True
            )
            for rows, own_presence, own_features, own_folds in each:
                if probe and fold in own_folds:
                    opinion = probe.opinion(own_features, source.grid, scheme, own_presence)
                    rows[own_folds == fold] = opinion[own_folds == fold]
        return result


def _end_to_end(opinions: Sequence[Opinion]) -> Opinion:
    return Opinion(*map(np.concatenate, zip(*opinions, strict=True)))
