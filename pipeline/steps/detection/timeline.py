"""Runs a model's timeline on the best device at hand."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from localizer.classes.naming import Classifier
from localizer.segments import Proposals, joined
from localizer.timeline.fusion import Opinion
from localizer.timeline.merging import (
    class_probabilities,
    rescored,
    trust_in_localizer,
    without_conflicts,
)
from localizer.timeline.model import Timeline
from localizer.timeline.probing import PROBE, StepProbe
from pipeline.annotations.class_names import class_key
from pipeline.hardware.devices import best_device, on_threads, usable_threads
from pipeline.media.encoders.families import source_of
from pipeline.steps.detection.naming import Namers
from pipeline.steps.detection.other_streams import OtherFeatures
from pipeline.store.classes import LearnedClasses
from pipeline.store.features import VideoFeatures
from pipeline.store.stored_model import Model
from pipeline.store.timelines import MAIN


class Reading(NamedTuple):
    """Holds what a timeline makes of one video."""

    opinion: Opinion
    events: Proposals
    """These are in seconds, and their scores are probabilities of being right."""


class TimelineReader:
    """Holds a timeline that is ready for inference, and finds the further streams that it reads."""

    def __init__(self, model: Model) -> None:
        assert model.timeline
        self.card, arrays = model.timeline
        spaces = {MAIN: model.card.space, **self.card.other_streams}
        sources = {name: source_of(space) for name, space in spaces.items()}
        probe = step_probe(model.learned, self.card.names)
        self.timeline = Timeline.of(self.card.fitted, sources, arrays, probe).to(best_device())
        self._grid, self._own, self._own_classes = model.card.space.grid, None, []
        if probe:
            self._own_classes = list(probe.classes)
            names = [self.card.names[index] for index in probe.classes]
            self._own = Namers(
                names, probe.probe.classifier(), is_learned=np.ones(len(names), bool)
            )
        self._trust = trust_in_localizer(self.card.localizer_share(model.card.space))
        self._others = OtherFeatures(model.store, self.card.other_streams)
        self._last: tuple[VideoFeatures, Reading] | None = None

    def streams_of(self, video: VideoFeatures) -> dict[str, np.ndarray]:
        return {MAIN: video.features, **self._others.of(video)}

    def read(self, video: VideoFeatures) -> Reading:
        """The last reading is kept, since both the detections and the hits ask for it."""
        last = self._last
        if last is None or last[0] is not video:
            with on_threads(usable_threads()):
                opinion = self.timeline.opinion(self.streams_of(video), video.duration_seconds)
            events = self.timeline.events(opinion, video.duration_seconds)
            self._last = last = video, Reading(opinion, events)
        return last[1]

    def rescored(self, video: VideoFeatures, candidates: Proposals, power: float) -> Proposals:
        """Returns the localizer's candidates with the scores that the timeline leaves them."""
        found = rescored(candidates, self.read(video).opinion, self.card.fitted.scheme, power)
        return replace(found, scores=self._trust * found.scores)

    def as_candidates(self, video: VideoFeatures, namers: Namers | None) -> Proposals:
        """Returns its own segments, with scores that let them stand among the localizer's.

        A weak timeline's segments would otherwise suppress a trusted localizer's better ones.
        """
        events = self.events(video, namers)
        lasting = events[np.diff(events.segments)[:, 0] > 0]
        weight = 1 - self._trust * (1 - self.card.fitted.held_out.f1)
        return replace(lasting, scores=weight * lasting.scores)

    def name(
        self, video: VideoFeatures, candidates: Proposals, namers: Namers, classifier: Classifier
    ) -> Proposals:
        """Names candidates by the probe and the timeline, each as far as it has proved right.

        A name that is scored by its text keeps the probability that the classifier gives it.
        """
        assert namers.is_learned is not None
        fitted, places = self.card.fitted, self._places_in(namers)
        wanted, share = np.flatnonzero(places >= 0), fitted.classes.share_of(PROBE)
        opinion, is_lasting = self.read(video).opinion, ~fitted.scheme.is_point[wanted]
        is_new = ~namers.is_learned

        def revise(part: slice, chances: np.ndarray) -> np.ndarray:
            own = class_probabilities(candidates.segments[part], opinion, fitted.scheme)[:, wanted]
            own *= (1 - chances[:, is_new].sum(axis=1, keepdims=True)).clip(0)
            by_probe = chances[:, places[wanted]]
            chances[:, places[wanted]] = is_lasting * by_probe**share * own ** (1 - share)
            return chances

        return classifier.name(candidates, video.features, self._grid, revise)

    def events(self, video: VideoFeatures, namers: Namers | None) -> Proposals:
        """Returns the timeline's own events of the wanted classes, numbered as in `namers`."""
        return self._wanted(self.read(video).events, namers)

    def hits(
        self, video: VideoFeatures, proposed: Proposals, namers: Namers | None, needs_names: bool
    ) -> Proposals:
        """Lets the localizer's distinct and rescored proposals compete with the timeline's events.

        All of the model's classes take part, so the hits of one do not depend on which are wanted.
        A proposal's score falls with the doubt about its class only if the list `needs_names`.
        """
        events, scheme = self.read(video).events, self.card.fitted.scheme
        if len(proposed) and self._own:
            classifier = replace(self._own.classifier, fusion="class")
            named = self.name(video, proposed, self._own, classifier)
            classes = np.array(self._own_classes)[named.classes]
            scores = proposed.scores * named.scores if needs_names else proposed.scores
            proposed = Proposals(named.segments, scores, classes)
        elif scheme.num_classes > 1:
            proposed = proposed[:0]
        is_lasting = ~scheme.is_point[proposed.classes]
        return self._wanted(
            without_conflicts(joined([events, proposed[is_lasting]]), scheme), namers
        )

    def _wanted(self, events: Proposals, namers: Namers | None) -> Proposals:
        if namers is None:
            return Proposals(events.segments, events.scores)
        classes = self._places_in(namers)[events.classes]
        return Proposals(events.segments, events.scores, classes)[classes >= 0]

    def _places_in(self, namers: Namers) -> np.ndarray:
        """Returns each class's index among the wanted names, or -1 if it is not wanted."""
        names = namers.stored_names or namers.names
        places = {class_key(name): index for index, name in enumerate(names)}
        return np.array([places.get(class_key(name), -1) for name in self.card.names])

    def certainty(self, video: VideoFeatures) -> tuple[np.ndarray, np.ndarray]:
        """Returns each step's time, and the probability of its likeliest answer."""
        scheme, opinion = self.card.fitted.scheme, self.read(video).opinion
        return scheme.centres(len(opinion.classes)), opinion.certainty(scheme).min(axis=1)


def step_probe(learned: LearnedClasses | None, names: list[str]) -> StepProbe | None:
    """Returns the model's probe, if it is of the timeline's classes."""
    keys = [class_key(name) for name in names]
    if learned is None or not set(map(class_key, learned.names)) <= set(keys):
        return None
    probe = learned.restore().of_first(len(learned.names))
    return StepProbe(probe, [keys.index(class_key(name)) for name in learned.names])
