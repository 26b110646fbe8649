"""Turns a timeline's answer for an unlabeled video into targets for the next timeline."""

from collections.abc import Mapping, Sequence

import numpy as np

from localizer.metrics.spans import is_within
from localizer.segments import Proposals
from localizer.timeline.crops import GUESSED, Lesson
from localizer.timeline.fusion import Opinion
from localizer.timeline.model import Timeline
from localizer.timeline.probing import StepProbe
from localizer.timeline.scheme import Scheme, VideoLabels
from localizer.timeline.targets import Targets, targets_of


def guessed_lesson(
    teacher: Timeline,
    probes: Sequence[StepProbe | None],
    streams: Mapping[str, np.ndarray],
    duration_seconds: float,
    familiar: np.ndarray,
) -> Lesson:
    """Each member is taught by the teacher's member that has left out the same labels.

    Otherwise those labels would reach it through the pool, and cross-validation would flatter it.
    Outside the `(M, 2)` familiar seconds, the teacher is not believed at all.
    """
    scheme, targets = teacher.fitted.scheme, []
    times = scheme.centres(scheme.num_steps(duration_seconds))
    is_familiar = is_within(np.stack([times, times], axis=1), familiar)
    for opinion in teacher.member_opinions(streams, duration_seconds, probes):
        own = _targets(opinion, teacher.events(opinion, duration_seconds), scheme, duration_seconds)
        targets.append(own._replace(weights=own.weights * is_familiar[:, None]))
    return Lesson(targets, np.full(len(times), GUESSED))


def _targets(
    opinion: Opinion, events: Proposals, scheme: Scheme, duration_seconds: float
) -> Targets:
    """The events rest on all streams, the whole video, and the labels' order and lengths.

    Each step counts by the probability that the joint opinion gives to the events' answer there.
    """
    targets = targets_of(VideoLabels(events, duration_seconds), scheme, len(opinion.classes))
    chances = opinion.probabilities(scheme)
    agreement = np.zeros_like(targets.weights)
    for index, track in enumerate(scheme.tracks):
        own, wanted = chances[:, track.classes], targets.classes[:, track.classes]
        background = (1 - own.sum(axis=1)) * (1 - targets.presence[:, index])
        agreement[:, index] = (own * wanted).sum(axis=1) + background
    return targets._replace(weights=agreement.clip(0, 1))
