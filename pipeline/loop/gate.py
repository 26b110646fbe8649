"""The gate moves `current` to a model that scores higher on held-out videos, or knows more."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from pipeline.annotations.corrected import CORRECTIONS
from pipeline.loop.holdout import Gain, Holdout
from pipeline.messages.formatting import counted
from pipeline.schema.records import Record
from pipeline.store.models import HoldoutScore, Pointer, change_pointer, require_model
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel


class Verdict(Record):
    """Says whether the gate made a new model current, and why."""

    outcome: Literal["promoted", "rejected", "unchanged", "unchecked", "held"]
    """It is `unchanged` if the candidate was current already, and `held` after a rollback."""
    candidate: str
    """The best of the new models, or the last one if no video is held out."""
    previous: str | None
    """The model that was current."""
    gain: Gain | None = None
    """The candidate's AP minus the previous model's, on held-out videos that neither has seen."""
    named_gain: Gain | None = None
    """The same difference in mAP with each model's own classes. It decides before `gain`."""
    hit_gain: Gain | None = None
    """The same difference in the average of the hits' scores. It decides before the others."""
    compared: dict[str, HoldoutScore] = Field(default_factory=dict)
    """The two models' scores on those videos."""
    has_newer_labels: bool = False
    """Whether the candidate has learned from other labels. It then wins unless clearly worse."""
    seen_videos: int = 0
    """How many of the held-out videos the previous model was trained on."""
    unencoded_videos: int = 0
    """The other held-out videos that were left out, as the previous model's stream lacks them."""
    previous_was_checked: bool = False
    """Whether the previous model has a score on some holdout, while the candidate can get none."""
    awaits_holdout: bool = False
    """Whether a model from class names stays, since the corrections are too few to hold any out."""

    @property
    def current(self) -> str:
        return self.previous if self.previous and self.outcome == "rejected" else self.candidate

    def describe(self) -> str:
        if self.outcome == "unchecked":
            return f"The current model is {self.candidate}, unchecked: no video is held out."
        by_hand = (
            f"`detect --model {self.candidate}` uses it, and `rollback --to {self.candidate}` "
            "makes it current."
        )
        if self.previous_was_checked:
            return (
                f"The current model stays {self.previous}, which was checked on a holdout. "
                f"{self.candidate} is unchecked, since no video is held out now. {by_hand}"
            )
        if self.awaits_holdout:
            return (
                f"The current model stays {self.previous}, which learned from the class names, "
                "until a corrected video is held out. The third that you mark as complete is. "
                f"{self.candidate} has learned from the few corrections alone. {by_hand}"
            )
        if self.outcome == "held":
            return f"The current model stays {self.candidate}: none is newer than the rollback."
        if self.outcome == "unchanged":
            return f"The current model stays {self.candidate}: no other scores higher."
        if self.previous is None:
            return f"Promoted {self.candidate} to current: it scores highest, and none was current."
        if self.gain is None and self.unencoded_videos:
            return (
                f"The current model stays {self.previous}: its stream lacks the held-out videos, "
                f"so {self.candidate} cannot be compared with it. {by_hand}"
            )
        if self.gain is None:
            return (
                f"Promoted {self.candidate} to current: {self.previous} was trained on the "
                "holdout, or has no record to the contrary, so its score there would say nothing."
            )
        seen = counted(self.seen_videos, "held-out video")
        left_out = f" Left out: {seen} that {self.previous} was trained on."
        left_out = left_out if self.seen_videos else ""
        if self.unencoded_videos:
            unencoded = counted(self.unencoded_videos, "held-out video")
            left_out += f" Left out: {unencoded} that the stream of {self.previous} lacks."
        deciding = self.hit_gain or self.named_gain or self.gain
        margin = f"{self.gain.describe()} points"
        if self.hit_gain:
            margin = f"{self.hit_gain.describe()} points in the accuracy and F1 of its hits"
        elif self.named_gain:
            margin = (
                f"{self.named_gain.describe()} points of mAP, and {margin} of class-agnostic AP"
            )
        if self.outcome == "rejected":
            fault = "clearly lower" if self.has_newer_labels else "no higher"
            return (
                f"Rejected {self.candidate}, and the current model stays {self.previous}: the new "
                f"one scores {fault}, {margin}.{left_out}"
            )
        if deciding.points <= 0:
            return (
                f"Promoted {self.candidate} to current: it has learned from newer labels, and is "
                f"not clearly worse than {self.previous}, at {margin}.{left_out}"
            )
        return (
            f"Promoted {self.candidate} to current: it scores higher than {self.previous}, by "
            f"{margin}.{'' if deciding.is_clear else ' That may be chance.'}"
            f"{left_out}"
        )


def pass_gate(store: Store, new_models: Sequence[str], holdout: Holdout | None) -> Verdict:
    """Makes the best of the new models current, unless the current one scores as high."""
    verdicts = []

    def decide(pointer: Pointer | None) -> Pointer:
        verdicts.append(judge(store, new_models, pointer, holdout))
        model = verdicts[-1].current
        return pointer.moved_to(model) if pointer else Pointer(model=model)

    # It decides again if a rollback comes during the scoring.
    change_pointer(store, decide)
    return verdicts[-1]


def needs_scores(models: Sequence[str], pointer: Pointer | None, holdout: Holdout) -> bool:
    """Says whether `judge` would have to run a model."""
    if not all(map(holdout.has_scored, models)):
        return True
    if pointer is None or pointer.model in models:
        return False
    fair = holdout.without(holdout.unfit_for(pointer.model))
    eligible = [model for model in models if model not in pointer.passed_over]
    if fair is None or not eligible:
        return False
    candidate = holdout.best_of(eligible)
    return not (fair.has_scored(candidate) and fair.has_scored(pointer.model))


def judge(
    store: Store, models: Sequence[str], pointer: Pointer | None, holdout: Holdout | None
) -> Verdict:
    previous = pointer.model if pointer else None
    # These were trained on the present subsets.
    is_new = previous in models
    if pointer:
        models = [model for model in models if model not in pointer.passed_over]
        if not models:
            return Verdict(outcome="held", candidate=pointer.model, previous=previous)
    if holdout is None:
        return _judge_unchecked(store, models[-1], previous)
    candidate = holdout.best_of(models)
    if previous is None:
        return Verdict(outcome="promoted", candidate=candidate, previous=None)
    if previous == candidate:
        return Verdict(outcome="unchanged", candidate=candidate, previous=previous)
    seen = set() if is_new else holdout.seen_by(previous)
    unencoded = holdout.unencoded_for(previous) - seen
    fair = holdout.without(seen | unencoded)
    gain = fair.gain(candidate, previous) if fair else None
    named_gain = hit_gain = None
    if fair and fair.compares_by_name(candidate, previous):
        named_gain = fair.gain(candidate, previous, "map")
    if fair and fair.compares_by_hits(candidate, previous):
        hit_gain = fair.gain(candidate, previous, "hits")
    deciding = hit_gain or named_gain or gain
    has_newer_labels = _has_newer_labels(store, candidate, previous)
    is_better = not unencoded
    if deciding:
        is_better = not deciding.is_clear_loss if has_newer_labels else deciding.points > 0
    return Verdict(
        outcome="promoted" if is_better else "rejected",
        candidate=candidate,
        previous=previous,
        gain=gain,
        named_gain=named_gain,
        hit_gain=hit_gain,
        compared={model: fair.score(model) for model in (previous, candidate)} if fair else {},
        has_newer_labels=has_newer_labels,
        seen_videos=len(seen),
        unencoded_videos=len(unencoded),
    )


def _has_newer_labels(store: Store, candidate: str, previous: str) -> bool:
    """Says whether the candidate is the later model, and its probe has learned other labels."""
    new, old = (StoredModel(store, require_model(store, n), True) for n in (candidate, previous))
    if new.card.created_at <= old.card.created_at or not (new.learned and old.learned):
        return False
    return new.learned.fingerprint != old.learned.fingerprint


def _judge_unchecked(store: Store, candidate: str, previous: str | None) -> Verdict:
    """No video is held out, so the candidate replaces only a model that is unchecked too."""
    if previous is None:
        return Verdict(outcome="unchecked", candidate=candidate, previous=None)
    old, new = require_model(store, previous), require_model(store, candidate)
    if old.scores and previous == candidate:
        return Verdict(outcome="unchanged", candidate=candidate, previous=previous)
    # One accepted segment teaches far less than the names did over the whole pool.
    is_early = old.had_no_labels and bool(new.training and new.training.annotations == CORRECTIONS)
    return Verdict(
        outcome="rejected" if old.scores or is_early else "unchecked",
        candidate=candidate,
        previous=previous,
        previous_was_checked=bool(old.scores),
        awaits_holdout=is_early and not old.scores,
    )
