"""Says how good a model's ranked list is, and chooses thresholds for a precision."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from localizer.metrics.thresholds import NEVER, Bins, Curve, thresholds_for
from pipeline.annotations.class_edits import Renaming
from pipeline.annotations.class_names import class_key
from pipeline.annotations.dataset import AGNOSTIC_LABEL
from pipeline.messages.errors import some_of
from pipeline.messages.formatting import counted, format_table
from pipeline.schema.records import Record
from pipeline.store.outcomes import BIN_WIDTH, Outcomes
from pipeline.store.stored_model import Model
from pipeline.store.timelines import TimelineCard

LEAST_ACTIONS = 10
UNCHECKED = "No held-out labels show how good such hits are."
_LEAST_OF_A_CLASS = 5

Basis = Literal["holdout", "cross-validation", "holdout and cross-validation"]


class ClassQuality(Record):
    """Holds the figures of one class, in percent. They are None where the cases are too few."""

    actions: int
    """How many held-out actions are behind them."""
    hits: int
    precision: float | None
    recall: float | None
    threshold: float | None = None
    """It is set for a target precision, and is above 1 if the class cannot reach that."""


class Quality(Record):
    """Holds the precision and recall of a ranked list, on labels that the model has not seen."""

    basis: Basis
    videos: int
    overall: ClassQuality
    by_class: dict[str, ClassQuality]

    def describe(self) -> str:
        whole = self.overall
        behind = f"{counted(whole.actions, 'action')} in {counted(self.videos, 'video')}"
        if whole.recall is None:
            return f"The held-out labels are too few to say how good the hits are: {behind}."
        right = "too few to judge" if whole.precision is None else f"{whole.precision:.0f}% right"
        text = (
            f"On held-out labels ({self.basis}, {behind}), such hits were {right} and found "
            f"{whole.recall:.0f}% of the actions."
        )
        lost = [name for name, own in self.by_class.items() if (own.threshold or 0) >= NEVER]
        return f"{text} No hit of {some_of(lost)} is right often enough." if lost else text

    def table(self) -> str:
        """Returns the description, and below it a row for each class that has figures."""

        def shown(percent: float | None) -> str:
            return "too few" if percent is None else f"{percent:.0f}%"

        rows = [
            [name, f"{own.actions:,}", shown(own.precision), shown(own.recall)]
            for name, own in self.by_class.items()
            if own.recall is not None
        ]
        lines = [self.describe()]
        if len(self.by_class) > 1 and self.overall.recall is not None:
            header = ["class", "held-out actions", "precision", "recall"]
            lines += [format_table(header, rows)] if rows else []
            if few := [name for name, own in self.by_class.items() if own.recall is None]:
                lines.append(f"Too few were held out for figures of {some_of(few)}.")
        return "\n".join(lines)


class Evidence(NamedTuple):
    """Holds how often a model's hits were right, and from where that is known."""

    outcomes: Outcomes
    basis: Basis
    curve: Curve | None = None
    """If there is one, the list and these outcomes have the scores that it gives."""

    @classmethod
    def of(cls, model: Model) -> "Evidence | None":
        """Cross-validation covers the timeline's own hits, and not the localizer's proposals.

        So it counts only where those hardly matter.
        """
        timeline = model.timeline.card if model.timeline else None
        score = next(reversed(model.card.scores.values()), None)
        is_current = score and score.timeline == (timeline and timeline.fingerprint)
        held_out = score.hits.outcomes if score and score.hits and is_current else None
        folds = _cross_validated(timeline) if timeline else None
        today = Renaming(model.class_book)
        held_out, folds = (own and own.renamed(today) for own in (held_out, folds))
        if folds and timeline and timeline.hardly_uses_localizer(model.card.space):
            if held_out:
                return cls(held_out.joined(folds), "holdout and cross-validation")
            return cls(folds, "cross-validation")
        if timeline and held_out and held_out.bins and held_out.actions >= LEAST_ACTIONS:
            return cls._calibrated(held_out)
        return cls(held_out, "holdout") if held_out else None

    @classmethod
    def _calibrated(cls, outcomes: Outcomes) -> "Evidence":
        """The localizer's proposals are far too sure of their names, which only a holdout shows."""
        lowest, hits, right = np.array([row[1:] for row in outcomes.bins]).T
        curve = Curve.fitted(Bins(np.zeros(len(hits), int), lowest + BIN_WIDTH / 2, hits, right))
        rows = zip(outcomes.bins, curve(lowest).tolist(), strict=True)
        bins = [(name, score, *counts) for (name, _, *counts), score in rows]
        return cls(outcomes.model_copy(update={"bins": bins}), "holdout", curve)

    @property
    def has_names(self) -> bool:
        """Says whether a hit needed the right class to count as right."""
        return bool(set(self.outcomes.true_counts) - {AGNOSTIC_LABEL})

    def thresholds(self, target: float, names: Sequence[str]) -> dict[str, float]:
        keys = list(
            dict.fromkeys(map(class_key, [*names, *(row[0] for row in self.outcomes.bins)]))
        )
        rows = [(keys.index(class_key(name)), *rest) for name, *rest in self.outcomes.bins]
        classes, *columns = np.reshape(rows, (-1, 4)).T
        bins = Bins(classes.astype(int), *columns)
        found = thresholds_for(target, bins, len(keys), self.outcomes.videos)
        return {name: float(found[keys.index(class_key(name))]) for name in names}

    def quality(
        self,
        names: Sequence[str] | None = None,
        least: float = 0.0,
        thresholds: Mapping[str, float] | None = None,
    ) -> Quality:
        """Judges the hits of these classes, or of all, from a score and their thresholds on."""
        outcomes, thresholds = self.outcomes, thresholds or {}
        every = [*outcomes.true_counts, *(row[0] for row in outcomes.bins)]
        counts = {}
        for key, name in {class_key(name): name for name in names or sorted(every)}.items():
            lowest = max(least, thresholds.get(name, 0))
            own = [
                row[2:] for row in outcomes.bins if class_key(row[0]) == key and row[1] >= lowest
            ]
            true = sum(n for other, n in outcomes.true_counts.items() if class_key(other) == key)
            counts[name] = true, sum(row[0] for row in own), sum(row[1] for row in own)
        totals = [sum(own[index] for own in counts.values()) for index in range(3)]
        return Quality(
            basis=self.basis,
            videos=outcomes.videos,
            overall=_figures(totals, LEAST_ACTIONS, None),
            by_class={
                name: _figures(own, _LEAST_OF_A_CLASS, thresholds.get(name))
                for name, own in counts.items()
            },
        )


def quality_of(model: Model) -> Quality | None:
    """Returns the quality of the list that `detect --named` gives."""
    evidence = Evidence.of(model)
    return evidence.quality() if evidence else None


def _cross_validated(timeline: TimelineCard) -> Outcomes | None:
    """Folds within single videos say too little about other videos, and give None."""
    held_out, names = timeline.fitted.held_out, timeline.names
    hits = zip(held_out.classes, held_out.scores, held_out.is_right, strict=True)
    cutoff = timeline.fitted.cutoff
    shown = [(names[own], score, is_right) for own, score, is_right in hits if score >= cutoff]
    true_counts = dict(zip(names, held_out.true_counts, strict=True))
    return Outcomes.of(held_out.videos, true_counts, shown) if held_out.videos else None


def _figures(counts: Sequence[int], least: int, threshold: float | None) -> ClassQuality:
    true, hits, right = counts
    return ClassQuality(
        actions=true,
        hits=hits,
        precision=round(100 * right / hits, 1) if min(true, hits) >= least else None,
        recall=round(100 * right / true, 1) if true >= least else None,
        threshold=threshold,
    )
