"""Makes the ranked list that people read. It has each action once, if that is of a wanted class."""

from dataclasses import replace
from itertools import compress

import numpy as np

from localizer.classes.evidence import PRESENT_PROBABILITY
from localizer.classes.naming import Classifier, fuse
from localizer.decoding.nms import vote
from localizer.decoding.shortlist import distinct
from localizer.segments import Proposals, tiou
from localizer.timeline.summary import FOR_HITS
from pipeline.annotations.class_names import class_key, distinct_names
from pipeline.annotations.dataset import AGNOSTIC_LABEL
from pipeline.messages.errors import ActionmineError
from pipeline.results.hits import Ranked
from pipeline.schema.segment import Segment
from pipeline.steps.detection.cutoff import Cutoff
from pipeline.steps.detection.finder import Finder
from pipeline.steps.detection.naming import own_class_names
from pipeline.steps.detection.quality import LEAST_ACTIONS, Evidence, Quality
from pipeline.store.features import VideoFeatures

_SAME_ACTION_TIOU = 0.5


class Ranking:
    """Collects the actions of one video after another, and ranks them all together."""

    def __init__(self, finder: Finder, share_of_cutoff: float = 1.0, is_raw: bool = False) -> None:
        """With `is_raw`, no holdout corrects the scores, as when a holdout is being scored."""
        self._finder = finder
        # The card's cutoff says nothing about the scores of another tool's proposals.
        card = None if finder.given else finder.card
        given, timeline = finder.settings.cutoff, finder.timeline
        self.cutoff = self._actionness = Cutoff(card, given, share_of_cutoff)
        if timeline:
            self.cutoff = Cutoff.of_timeline(timeline.card, given, share_of_cutoff)
        evidence = (
            Evidence.of(finder.model) if finder.model and not (finder.given or is_raw) else None
        )
        self._curve = evidence.curve if evidence and timeline else None
        if self._curve and given is None:
            self.cutoff.fix(float(self._curve(np.array(self.cutoff.value))))
        self._videos: list[tuple[str, Cutoff, Proposals, list[Segment]]] = []
        """Holds each video's actions as their cutoff judges them, and as they are shown."""
        self.unfamiliar_videos: list[str] = []
        """These have lost hits, or are wholly unlike the actions that the model has learned."""
        self._names = finder.namers.names if finder.namers else [AGNOSTIC_LABEL]
        self._evidence = evidence if self._was_judged() else None
        self._thresholds: dict[str, float] = {}
        self._needs_names = finder.namers is not None
        if target := finder.settings.target_precision:
            judged = self._require_evidence()
            self._thresholds = judged.thresholds(target, self._names)
            self._needs_names |= judged.has_names

    def add(self, video: VideoFeatures, found: Proposals) -> None:
        timeline, namers = self._finder.timeline, self._finder.namers
        if timeline is None:
            self._keep(video, self._actionness, *self._proposed(video, found))
            return
        is_cross_validated = self._evidence and "cross-validation" in self._evidence.basis
        # A promise of precision covers only the kind of hit that was judged.
        competing = found[:0] if self._thresholds and is_cross_validated else found
        rescored = timeline.rescored(video, competing, FOR_HITS)
        proposed = _distinct(rescored[self.cutoff.passes(self._corrected(rescored))], found, video)
        events = self._corrected(timeline.hits(video, proposed, namers, self._needs_names))
        events = events[self.cutoff.passes(events)]
        if namers and namers.is_learned is not None and not namers.is_learned.all():
            # Only text can give a new name. Its action is then none of the learned classes.
            actions, named = self._proposed(video, found)
            is_new = ~namers.is_learned[named.classes]
            self._keep(video, self._actionness, actions[is_new], self._corrected(named[is_new]))
            overlaps = tiou(events.segments[:, None], named.segments[is_new])
            events = events[overlaps.max(axis=1, initial=0) < _SAME_ACTION_TIOU]
        self._keep(video, self.cutoff, events, events)

    def ranked(self) -> Ranked:
        # A guessed cutoff may have risen since a video was added.
        sure = [
            (video, segment)
            for video, cutoff, actions, shown in self._videos
            for segment in compress(shown, cutoff.passes(actions))
        ]
        return sorted(sure, key=lambda pair: (-pair[1].score, pair[0], pair[1].span))

    def quality(self) -> Quality | None:
        """Returns how good such a list was on held-out labels, if that is known."""
        settings, names = self._finder.settings, self._finder.namers and self._names
        # Hits below the model's own cutoff were never judged.
        if self._evidence is None or settings.cutoff is not None:
            return None
        if not names and self._evidence.has_names:
            return None
        model, judged = self._finder.model, self._names
        if names and model and len(judged) >= len(own_class_names(model)):
            # The whole list also misses the actions of classes that the model has never learned.
            judged = distinct_names([*judged, *self._evidence.outcomes.true_counts])
        return self._evidence.quality(judged, settings.min_score, self._thresholds)

    def _corrected(self, found: Proposals) -> Proposals:
        return replace(found, scores=self._curve(found.scores)) if self._curve else found

    def _was_judged(self) -> bool:
        """Only the model's own classes were judged, and only as it scores them by default."""
        model, namers = self._finder.model, self._finder.namers
        if model is None or namers is None:
            return True
        is_own = set(map(class_key, namers.names)) <= set(map(class_key, own_class_names(model)))
        is_overruled = model.learned and namers.is_learned is None
        return is_own and not is_overruled and namers.classifier.fusion == "geometric"

    def _require_evidence(self) -> Evidence:
        if self._finder.settings.cutoff is not None:
            raise ActionmineError("Give --cutoff or --target-precision, not both.")
        if self._evidence and self._evidence.outcomes.actions >= LEAST_ACTIONS:
            return self._evidence
        raise ActionmineError(
            f"--target-precision needs {LEAST_ACTIONS} labeled actions that the model has not "
            "learned from, and works only with the model's own classes. Label more videos, put "
            "some of them in the subset validation, and run `refresh`."
        )

    def _proposed(self, video: VideoFeatures, found: Proposals) -> tuple[Proposals, Proposals]:
        """Returns the localizer's distinct actions with their actionness, and then with names."""
        self._actionness.observe(found)
        voters = found if self._finder.namers and not self._finder.given else None
        actions = _distinct(found[self._actionness.passes(found)], voters, video)
        if not len(actions):
            return actions, actions
        named, is_present = self._name(video, actions)
        return actions[is_present], named[is_present]

    def _keep(
        self, video: VideoFeatures, cutoff: Cutoff, actions: Proposals, named: Proposals
    ) -> None:
        settings, names = self._finder.settings, self._names
        thresholds = np.array([self._thresholds.get(name, 0.0) for name in names])
        is_sure = named.scores >= thresholds[named.classes].clip(settings.min_score)
        kept = np.flatnonzero(is_sure & self._is_familiar(video, named))
        kept = kept[np.argsort(-named.scores[kept], kind="stable")][: settings.max_detections]
        named = named[kept]
        rows = zip(named.segments.round(3).tolist(), named.classes, named.scores, strict=True)
        shown = [Segment(a, b, names[c], round(float(score), 5)) for (a, b), c, score in rows]
        self._videos.append((video.id, cutoff, actions[kept], shown))

    def _is_familiar(self, video: VideoFeatures, named: Proposals) -> np.ndarray:
        finder = self._finder
        if finder.namers and finder.namers.is_learned is None:
            return np.ones(len(named), bool)
        is_familiar = finder.familiarity.covers(video, named) | finder.is_by_text(named)
        is_affected = not (is_familiar.all() and len(finder.familiarity.spans(video)))
        if is_affected and video.id not in self.unfamiliar_videos[-1:]:
            self.unfamiliar_videos.append(video.id)
        return is_familiar

    def _name(self, video: VideoFeatures, actions: Proposals) -> tuple[Proposals, np.ndarray]:
        """Returns the actions with classes and final scores, and which are of a wanted class."""
        namers, grid = self._finder.namers, self._finder.grid
        if namers is None:
            return actions, np.ones(len(actions), bool)

        def best_of(classifier: Classifier) -> Proposals:
            return replace(classifier, top_k=1, fusion="class").name(actions, video.features, grid)

        if namers.is_learned is None:
            named = best_of(namers.with_rivals or namers.classifier)
            presence = named.scores if namers.with_rivals else np.ones(len(actions))
        else:
            named = best_of(namers.classifier)
            presence = named.scores if namers.has_learned_rivals else np.ones(len(actions))
            if namers.with_rivals:
                by_text = np.minimum(presence, best_of(namers.with_rivals).scores)
                presence = np.where(namers.is_learned[named.classes], presence, by_text)
        scores = fuse(actions.scores, named.scores, namers.classifier.fusion)
        return replace(named, scores=scores), presence >= PRESENT_PROBABILITY


def _distinct(sure: Proposals, voters: Proposals | None, video: VideoFeatures) -> Proposals:
    """Returns each action once, within the video. The voters are candidates that move its ends."""
    sure = sure[np.diff(sure.segments)[:, 0] > 0]
    actions = sure[distinct(sure)]
    if voters is not None and len(actions):
        actions = replace(actions, segments=vote(actions.segments, voters))
    actions = replace(actions, segments=actions.segments.clip(0, video.duration_seconds))
    return actions[np.diff(actions.segments)[:, 0] > 0]
