"""What people have decided about videos: a record each, replaced whole and never in silence."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from pipeline.messages.errors import ActionmineError
from pipeline.schema.records import Record, fingerprint, now
from pipeline.store.store import Store, read_each

_FOLDER = "corrections"
MOST_SEGMENTS = 20_000
# The third complete video is held out, and then every fourth.
_HOLD_OUT_EVERY = 4

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Stretch(Record):
    start: Seconds
    end: Seconds

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end <= self.start:
            raise ValueError(f"a segment must end after its start at {self.start:g} s")
        return self


class Segment(Stretch):
    label: str


class Decisions(Record):
    segments: list[Segment] = Field(default_factory=list, max_length=MOST_SEGMENTS)
    rejected: list[Stretch] = Field(default_factory=list, max_length=MOST_SEGMENTS)
    complete: bool = False
    """Whether every action is marked, so that the rest is background."""

    @property
    def is_empty(self) -> bool:
        return not (self.segments or self.rejected or self.complete)


class Correction(Decisions):
    video: str
    revision: int = 0
    """Counts its changes. 0 for a video that nobody has corrected."""
    held_out: bool | None = None
    """Decided for good when it is first complete."""
    changed_at: datetime = Field(default_factory=now)


class Outdated(ActionmineError):
    def __init__(self, latest: Correction) -> None:
        super().__init__(f"{latest.video} has been changed elsewhere since it was opened here.")
        self.latest = latest


def find_correction(store: Store, video: str) -> Correction:
    return store.read_record(_key(video), Correction) or Correction(video=video)


def read_corrections(store: Store) -> dict[str, Correction]:
    """A damaged one is an error, since training without it would be wrong."""
    keys = [f"{_FOLDER}/{name}.json" for name in store.names(_FOLDER, ".json")]
    found = read_each(lambda key: store.read_record(key, Correction), keys)
    return {one.video: one for one in sorted(filter(None, found), key=lambda one: one.video)}


def save_correction(
    store: Store, video: str, decisions: Decisions, revision: int, may_hold_out: bool = True
) -> Correction:
    """`revision` is the one that the person saw."""

    def change(old: Correction | None) -> Correction:
        old = old or Correction(video=video)
        is_same = all(getattr(old, name) == value for name, value in decisions)
        # The answer to a save can be lost, and then the same one comes again.
        if old.revision and is_same:
            return old
        if old.revision != revision:
            raise Outdated(old)
        held_out = old.held_out
        if held_out is None and decisions.complete and may_hold_out:
            held_out = bool(decisions.segments) and _holdout_is_short(store)
        return Correction(**dict(decisions), video=video, revision=revision + 1, held_out=held_out)

    return store.update_record(_key(video), Correction, change)[1]


def _holdout_is_short(store: Store) -> bool:
    decided = [one.held_out for one in read_corrections(store).values() if one.held_out is not None]
    return decided.count(True) < (len(decided) + 2) // _HOLD_OUT_EVERY


def _key(video: str) -> str:
    # An id can be longer than a file's name, and differ from another only in its letter case.
    return f"{_FOLDER}/{fingerprint(video)}.json"
