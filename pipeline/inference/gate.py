"""The gate: `current` moves only to a model that scores higher on held-out videos."""

from collections.abc import Sequence
from typing import Literal

from pipeline.inference.holdout import Gain, Holdout
from pipeline.records import Record
from pipeline.store.models import current_model, set_current_model
from pipeline.store.store import Store


class Verdict(Record):
    outcome: Literal["promoted", "rejected", "unchanged", "unchecked"]
    """`unchanged` if the candidate was current already."""
    candidate: str
    """The best of the new models, or the last one if no video is held out."""
    previous: str | None
    """The model that was current."""
    gain: Gain | None = None
    """Of the candidate over the previous model."""

    @property
    def current(self) -> str:
        return self.previous if self.previous and self.outcome == "rejected" else self.candidate

    def describe(self) -> str:
        if self.outcome == "unchecked":
            return f"The current model is {self.candidate}, unchecked: no video is held out."
        if self.outcome == "unchanged":
            return f"The current model stays {self.candidate}: no other scores higher."
        if self.gain is None:
            return f"Promoted {self.candidate} to current: it scores highest, and none was current."
        if self.outcome == "rejected":
            return (
                f"Rejected {self.candidate}, and the current model stays {self.previous}: the new "
                f"one scores no higher, {self.gain.describe()} points."
            )
        return (
            f"Promoted {self.candidate} to current: it scores higher than {self.previous}, by "
            f"{self.gain.describe()} points.{'' if self.gain.is_clear else ' That may be chance.'}"
        )


def pass_gate(store: Store, new_models: Sequence[str], holdout: Holdout | None) -> Verdict:
    """Makes the best of the new models current, unless the current one scores as high."""
    if holdout is None:
        previous = current_model(store)
        verdict = Verdict(outcome="unchecked", candidate=new_models[-1], previous=previous)
    else:
        best = max(new_models, key=lambda model: holdout.score(model).average)
        # Read after the scoring, which takes a while, so that another run's choice is seen.
        verdict = _compare(best, current_model(store), holdout)
    if verdict.current != verdict.previous:
        set_current_model(store, verdict.current)
    return verdict


def _compare(candidate: str, previous: str | None, holdout: Holdout) -> Verdict:
    if previous is None:
        return Verdict(outcome="promoted", candidate=candidate, previous=None)
    if previous == candidate:
        return Verdict(outcome="unchanged", candidate=candidate, previous=previous)
    gain = holdout.gain(candidate, previous)
    return Verdict(
        outcome="promoted" if gain.points > 0 else "rejected",
        candidate=candidate,
        previous=previous,
        gain=gain,
    )
