"""Scoring a stored model on held-out videos, once."""

from pipeline.annotations.dataset import Annotations
from pipeline.annotations.matching import require_match
from pipeline.annotations.results import as_detections
from pipeline.annotations.scoring import THUMOS_TIOU, score_results
from pipeline.errors import ActionmineError
from pipeline.records import fingerprint
from pipeline.reporting import Reporter
from pipeline.store.ledger import Ledger
from pipeline.store.models import HoldoutScore, add_score, require_model
from pipeline.store.store import Store


class Holdout:
    def __init__(self, store: Store, ledger: Ledger, annotations: Annotations, subset: str) -> None:
        self._store, self._ledger, self._subset = store, ledger, subset
        annotated = annotations.subset(subset)
        name = f"{subset!r} in {annotations.source}"
        match = require_match(annotated, ledger.stored, name, "the store")
        self.note = match.describe(name, "the store")
        self._videos = {stored: annotated[video] for video, stored in match.found.items()}
        if not any(video.actions for video in self._videos.values()):
            raise ActionmineError(f"The videos of {name} have no segments to score a model on.")
        self._key = fingerprint(sorted(self._videos.items()))

    def score(self, model: str, reporter: Reporter) -> HoldoutScore:
        card = require_model(self._store, model)
        if self._key in card.scores:
            return card.scores[self._key]
        from pipeline.inference.detector import Detector

        detector = Detector(self._store, card)
        results = {}
        with reporter.progress(f"score {model}", len(self._videos), "videos") as set_progress:
            for video in self._ledger.stream_features(self._store, self._videos):
                results[video.id] = as_detections(detector.propose(video))
                set_progress(len(results), "")
        scores = score_results(results, self._videos, THUMOS_TIOU, agnostic=True)
        score = HoldoutScore(
            subset=self._subset, videos=len(self._videos), ap=scores.map, average=scores.average
        )
        add_score(self._store, card, self._key, score)
        return score
