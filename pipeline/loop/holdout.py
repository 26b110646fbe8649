"""Scoring stored models on held-out videos, once each, and comparing them."""

import numpy as np

from localizer.metrics.precision import Ranking, rank_detections
from pipeline.annotations.dataset import Annotations, same_subset, segments_of
from pipeline.annotations.matching import require_match
from pipeline.annotations.scoring import THUMOS_TIOU, mean_over_classes
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.progress import progress
from pipeline.schema.records import Record, fingerprint
from pipeline.store import models
from pipeline.store.ledger import Ledger
from pipeline.store.models import BootstrapSamples, HoldoutScore, ModelCard
from pipeline.store.store import Store

_DEFAULT_HOLDOUT = "validation"
_BOOTSTRAP_SAMPLES = 1000


def choose_holdout(annotations: Annotations, subset: str, holdout: str | None) -> str | None:
    annotations.subset(subset)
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
    """A misspelt subset, or `val` for `validation`, would otherwise show only after the run."""
    used = [name for name in (subset, holdout) if name]
    unused = [
        name for name in annotations.subset_names if not any(same_subset(name, u) for u in used)
    ]
    if not unused:
        return None
    advice = "" if holdout else " --holdout names one on which to compare the models."
    return f"Subsets of {annotations.source} that are not used: {some_of(unused)}.{advice}"


class Gain(Record):
    """One model's average AP less another's, in points."""

    points: float
    interval: tuple[float, float] | None
    """The middle 95% of a paired bootstrap over videos. None if only one video is held out."""

    @classmethod
    def between(
        cls,
        new: HoldoutScore,
        old: HoldoutScore,
        new_samples: BootstrapSamples | None,
        old_samples: BootstrapSamples | None,
    ) -> "Gain":
        interval = None
        if new_samples and old_samples and new.videos > 1:
            differences = np.subtract(new_samples.averages, old_samples.averages)
            interval = np.percentile(differences, [2.5, 97.5]).round(4).tolist()
        return cls(points=round(new.average - old.average, 4), interval=interval)

    @property
    def is_clear(self) -> bool:
        return self.interval is not None and self.interval[0] > 0

    def describe(self) -> str:
        interval = " ({:+.1f} to {:+.1f})".format(*self.interval) if self.interval else ""
        return f"{self.points:+.1f}{interval}"


class Holdout:
    def __init__(
        self,
        store: Store,
        ledger: Ledger,
        annotations: Annotations,
        subset: str,
        where: str = "the store",
    ) -> None:
        self._store, self._ledger, self._subset = store, ledger, subset
        annotated = annotations.subset(subset)
        name = annotations.title(subset)
        match = require_match(annotated, ledger.stored, name, where)
        self._videos = {stored: annotated[video] for video, stored in match.found.items()}
        if not any(video.actions for video in self._videos.values()):
            raise ActionmineError(f"The videos of {name} have no segments to score a model on.")
        self._key = fingerprint(sorted(self._videos.items()))
        self.note = match.describe(name, where)

    def __len__(self) -> int:
        return len(self._videos)

    def has_scored(self, model: str) -> bool:
        card = models.require_model(self._store, model)
        return self._key in card.scores and bool(models.find_samples(self._store, card, self._key))

    def score(self, model: str) -> HoldoutScore:
        return self._measure(model)[0]

    def gain(self, model: str, baseline: str) -> Gain:
        (new, new_samples), (old, old_samples) = map(self._measure, (model, baseline))
        return Gain.between(new, old, new_samples, old_samples)

    def _measure(self, model: str) -> tuple[HoldoutScore, BootstrapSamples]:
        card = models.require_model(self._store, model)
        samples = models.find_samples(self._store, card, self._key)
        if samples and self._key in card.scores:
            return card.scores[self._key], samples
        ranking = self._rank(card)
        scores = mean_over_classes([ranking.score()], THUMOS_TIOU)
        score = HoldoutScore(
            subset=self._subset, videos=len(self._videos), ap=scores.map, average=scores.average
        )
        averages = 100 * ranking.bootstrap(_BOOTSTRAP_SAMPLES)
        samples = BootstrapSamples(averages=averages.round(4).tolist())
        models.add_score(self._store, card, self._key, score, samples)
        return score, samples

    def _rank(self, card: ModelCard) -> Ranking:
        from pipeline.detection.detector import Detector

        detector, videos = Detector(self._store, card), self._videos
        found = {}
        with progress(f"score {card.name}", len(videos), "videos") as set_progress:
            for video in self._ledger.stream_features(self._store, videos):
                found[video.id] = detector.propose(video)
                set_progress(len(found), "")
        truth = {video: segments_of(entry.actions) for video, entry in videos.items()}
        ambiguous = {video: segments_of(entry.ambiguous) for video, entry in videos.items()}
        return rank_detections(found, truth, THUMOS_TIOU, ambiguous)
