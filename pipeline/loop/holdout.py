"""Scores stored models on held-out videos, once each, and compares them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pipeline.annotations.dataset import AnnotatedVideo, Annotations, same_subset, times_and_labels
from pipeline.annotations.lengths import leave_out_misfits
from pipeline.hardware.resources import NARROWEST_MIXED_LOCALIZER
from pipeline.loop.scoring import classes_fingerprint, score_model, timeline_fingerprint
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted
from pipeline.schema.records import Record, fingerprint
from pipeline.schema.segment import Segment
from pipeline.steps.training.selection import Labeled
from pipeline.store import models
from pipeline.store.ids import require_match
from pipeline.store.ledger import Ledger
from pipeline.store.lineage import read_lineage
from pipeline.store.models import BootstrapSamples, HoldoutScore, Measure, ModelCard
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel

_DEFAULT_HOLDOUT = "validation"
# One video gives no interval, so a loss there must be this many points.
_CLEAR_ON_ONE_VIDEO = 20


def choose_holdout(annotations: Annotations, subset: str, holdout: str | None) -> str | None:
    if holdout is None:
        usable = annotations.has_subset(_DEFAULT_HOLDOUT)
        return _DEFAULT_HOLDOUT if usable and not same_subset(subset, _DEFAULT_HOLDOUT) else None
    if same_subset(subset, holdout) or not annotations.subset_names:
        raise ActionmineError(
            f"--holdout {holdout} would score the models on the videos that they train on. "
            "Give the held-out videos a subset of their own in the annotations."
        )
    annotations.subset(holdout, "--holdout")
    return holdout


def describe_unused(annotations: Annotations, subset: str, holdout: str | None) -> str | None:
    """Names unused subsets. A misspelt one would otherwise show only after the run."""
    used = [name for name in (subset, holdout) if name]
    unused = [
        name for name in annotations.subset_names if not any(same_subset(name, u) for u in used)
    ]
    if not unused:
        return None
    advice = "" if holdout else " --holdout names one on which to compare the models."
    return f"Subsets of {annotations.source} that are not used: {some_of(unused)}.{advice}"


class Gain(Record):
    """Holds one model's score minus another's, in points."""

    points: float
    interval: tuple[float, float] | None
    """The middle 95% of a paired bootstrap over videos. It is None if only one is held out."""

    @classmethod
    def between(
        cls,
        new: HoldoutScore,
        old: HoldoutScore,
        new_samples: BootstrapSamples | None,
        old_samples: BootstrapSamples | None,
        measure: Measure = "ap",
    ) -> "Gain":
        interval = None
        if new_samples and old_samples and new.videos > 1:
            draws = [np.array(own.of(measure)) for own in (new_samples, old_samples)]
            interval = np.percentile(draws[0] - draws[1], [2.5, 97.5]).round(4).tolist()
        return cls(points=round(new.merit(measure) - old.merit(measure), 4), interval=interval)

    @property
    def is_clear(self) -> bool:
        return self.interval is not None and self.interval[0] > 0

    @property
    def is_clear_loss(self) -> bool:
        return self.interval[1] < 0 if self.interval else self.points < -_CLEAR_ON_ONE_VIDEO

    def describe(self) -> str:
        interval = " ({:+z.1f} to {:+z.1f})".format(*self.interval) if self.interval else ""
        return f"{self.points:+z.1f}{interval}"


@dataclass(frozen=True)
class Holdout:
    """Scores models on the held-out videos, and reuses the scores that the store has."""

    _store: Store
    _ledger: Ledger
    _subset: str
    _videos: dict[str, AnnotatedVideo]
    _copies: dict[str, str]
    _precision: str
    note: str = ""
    _is_whole: bool = True
    """This is false for the part of a holdout on which two models can fairly be compared."""
    _measured: dict[tuple[str, str], tuple[HoldoutScore, BootstrapSamples]] = field(
        default_factory=dict
    )
    """The scores by holdout and model. A run without the lease keeps them only here."""
    _inputs: dict[str, tuple[Store, Ledger]] = field(default_factory=dict)
    """The streams that the models read, by name."""

    @classmethod
    def of(
        cls,
        store: Store,
        ledger: Ledger,
        annotations: Annotations,
        subset: str,
        labeled: Labeled,
        precision: str,
        where: str,
    ) -> "Holdout":
        name = annotations.title(subset)
        match = require_match(annotations.subset(subset), ledger.stored, name, where)
        annotated = annotations.under_ids(ledger.stored)
        fitting, misfit_notes = leave_out_misfits(match.ids, annotated, ledger, store.space)
        videos = {video: annotated.videos[video] for video in fitting}
        notes = [match.describe(name, where), *misfit_notes, *_check_segments(videos, ledger, name)]
        leaked = {labeled.copies.get(video, "") for video in labeled.events} & videos.keys()
        rest = {video: entry for video, entry in videos.items() if video not in leaked}
        if leaked:
            notes.append(f"Not scored, since their copies are labeled: {some_of(sorted(leaked))}.")
        if not _has_segments(rest):
            notes.append("So no model can be checked. Hold out videos that are not labeled.")
        return cls(store, ledger, subset, rest, labeled.copies, precision, "\n".join(notes))

    @property
    def can_score(self) -> bool:
        """This is false if all of its videos with segments are copies of labeled ones."""
        return _has_segments(self._videos)

    def __len__(self) -> int:
        return len(self._videos)

    @cached_property
    def _key(self) -> str:
        """A digest of all that decides a score: the videos, their labels and their features."""
        videos = [
            (
                video,
                {"subset": own.subset, "actions": times_and_labels(own.actions)}
                | {"ambiguous": times_and_labels(own.ambiguous)}
                | ({"points": times_and_labels(own.points)} if own.points else {})
                | ({} if own.reviewed is None else {"reviewed": own.reviewed}),
            )
            for video, own in sorted(self._videos.items())
        ]
        return fingerprint(videos, *self._ledger.fingerprint_of(self._videos))

    def seen_by(self, model: str) -> set[str]:
        """Returns the held-out videos that the model has learned from, or from whose copies."""
        card = models.require_model(self._store, model)
        # A record of the holdouts that it was kept from has their keys on its own stream.
        _, ledger = self._input_of(card)
        has_this_key = ledger is self._ledger or self.unencoded_for(model)
        key = self._key if has_this_key else replace(self, _ledger=ledger)._key
        seen = read_lineage(self._store, self._ledger, card).seen(key)
        seen.update(original for video, original in self._copies.items() if video in seen)
        return seen.intersection(self._videos)

    def unencoded_for(self, model: str) -> set[str]:
        """Returns the held-out videos that the model's stream lacks."""
        _, ledger = self._input_of(models.require_model(self._store, model))
        return self._videos.keys() - ledger.stored.keys()

    def unfit_for(self, model: str) -> set[str]:
        """Returns the held-out videos on which the model cannot fairly be scored."""
        return self.seen_by(model) | self.unencoded_for(model)

    def _input_of(self, card: ModelCard) -> tuple[Store, Ledger]:
        stream = models.input_of(self._store, card).stream
        if stream not in self._inputs:
            self._inputs[stream] = models.read_input(self._store, self._ledger, card)
        return self._inputs[stream]

    def without(self, seen: set[str]) -> "Holdout | None":
        """Returns the holdout without these videos, or None if nothing is left to score on."""
        rest = {video: entry for video, entry in self._videos.items() if video not in seen}
        if not seen:
            return self
        return replace(self, _videos=rest, _is_whole=False) if _has_segments(rest) else None

    def has_scored(self, model: str) -> bool:
        return self._stored_score(self._model(model)) is not None

    def score(self, model: str) -> HoldoutScore:
        return self._measure(model)[0]

    def compares_by_name(self, model: str, *others: str) -> bool:
        """Says whether the model knows a held-out class, and the others have classes too."""
        own, *theirs = (self.score(name).named for name in (model, *others))
        return own is not None and own.known_classes > 0 and all(theirs)

    def compares_by_hits(self, model: str, *others: str) -> bool:
        """Says whether the model has a timeline, whose hits are what people will get.

        Where mAP could be measured, the models must also be fit to be compared by it.
        """
        own = self.score(model)
        return own.timeline is not None and (not own.named or self.compares_by_name(model, *others))

    def deciding_measure(self, *models: str) -> Measure:
        if self.compares_by_hits(*models):
            return "hits"
        return "map" if self.compares_by_name(*models) else "ap"

    def best_of(self, candidates: Sequence[str]) -> str:
        measure = self.deciding_measure(*candidates)
        return max(candidates, key=lambda model: self.merit(model, measure))

    def merit(self, model: str, measure: Measure) -> float:
        return self._measure(model, measure)[0].merit(measure)

    def score_again(self, model: str) -> None:
        """Stores a new score, since the model may have learned its classes since the last."""
        self._measured[self._key, model] = self._run(self._model(model))

    def gain(self, model: str, baseline: str, measure: Measure = "ap") -> Gain:
        new, new_samples = self._measure(model, measure)
        old, old_samples = self._measure(baseline, measure)
        return Gain.between(new, old, new_samples, old_samples, measure)

    def _model(self, name: str) -> StoredModel:
        return StoredModel(self._store, models.require_model(self._store, name), is_lenient=True)

    def _stored_score(self, model: StoredModel) -> tuple[HoldoutScore, BootstrapSamples] | None:
        card = model.card
        score = card.scores.get(self._key)
        if score is None or score.precision != self._precision_for(card):
            return None
        if (score.named and score.named.fingerprint) != classes_fingerprint(model, self._videos):
            return None
        if score.timeline != timeline_fingerprint(model):
            return None
        samples = models.find_samples(self._store, card, self._key)
        return (score, samples) if samples and bool(samples.named) == bool(score.named) else None

    def _precision_for(self, card: ModelCard) -> str:
        """A narrow model computes in float32 whatever the setting."""
        is_wide = card.architecture.width >= NARROWEST_MIXED_LOCALIZER
        return "float32" if is_wide and self._precision == "float32" else "auto"

    def _measure(self, name: str, measure: Measure = "ap") -> tuple[HoldoutScore, BootstrapSamples]:
        """A stored score that lacks the hits is measured again only if they are wanted."""
        known = self._measured.get((self._key, name)) or self._stored_score(self._model(name))
        if known is None or (measure == "hits" and known[0].hits is None):
            known = self._run(self._model(name))
        self._measured[self._key, name] = known
        return known

    def _run(self, model: StoredModel) -> tuple[HoldoutScore, BootstrapSamples]:
        stream, ledger = self._input_of(model.card)
        videos = ledger.stream_features(stream, self._videos)
        precision = self._precision_for(model.card)
        score, samples = score_model(model, videos, self._videos, self._subset, precision)
        if self._store.claim:
            models.add_score(self._store, model.card, self._key, score, samples, self._is_whole)
        return score, samples


def _has_segments(videos: dict[str, AnnotatedVideo]) -> bool:
    return any(video.events for video in videos.values())


def _lies_outside(segment: Segment, duration_seconds: float) -> bool:
    if segment.is_point:
        return not 0 <= segment.start <= duration_seconds
    return segment.end <= 0 or segment.start >= duration_seconds


def _check_segments(videos: dict[str, AnnotatedVideo], ledger: Ledger, name: str) -> list[str]:
    """Refuses a holdout whose segments mostly lie outside their videos, where none is found."""
    if not _has_segments(videos):
        raise ActionmineError(f"The videos of {name} have no segments to score a model on.")
    outside = [
        f"{video} at {action.start:g} s"
        for video, entry in videos.items()
        for action in entry.events
        if _lies_outside(action, ledger.stored[video].duration_seconds)
    ]
    total = sum(len(entry.events) for entry in videos.values())
    fault = (
        f"{len(outside):,} of the {counted(total, 'segment')} of {name} lie past the ends of "
        f"their videos: {some_of(outside, 3)}."
    )
    if len(outside) > total / 2:
        raise ActionmineError(f"{fault} Times must be seconds within the video.")
    return [f"{fault} They count as missed."] if outside else []
