"""What a command is doing. It keeps this in the store, so the exporter need not find the job."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from pipeline.schema.records import Record, now
from pipeline.store.store import Store

Command = Literal["scrape", "label", "train"]
Stage = Literal["download", "encode", "write", "label", "train"]
STAGES: dict[Command, tuple[Stage, ...]] = {
    "scrape": ("download", "encode", "write"),
    "label": ("label",),
    "train": ("train",),
}


class StageTotals(Record):
    videos: int = 0
    video_seconds: float = 0.0
    bytes: int = 0
    shards: int = 0
    working_seconds: float = 0.0
    waiting_seconds: float = 0.0
    """Both are summed over the stage's slots."""


class Activity(Record):
    """Each run goes on from the totals of the one before, so `rate()` misses no short run."""

    updated_at: datetime = Field(default_factory=now)
    running: bool = False
    """Stays true if the command is killed."""
    succeeded_at: datetime | None = None
    totals: dict[str, StageTotals] = Field(default_factory=dict)
    failures: dict[str, int] = Field(default_factory=dict)
    queues: dict[str, int] = Field(default_factory=dict)
    """The videos that each stage has yet to finish."""
    paused_sites: dict[str, int] = Field(default_factory=dict)
    """By the reason, `throttled` or `network`."""
    loss: float | None = None


def read_activity(store: Store, command: Command) -> Activity:
    return store.read_record(_key(command), Activity) or Activity()


def put_activity(store: Store, command: Command, activity: Activity) -> None:
    store.put_record(_key(command), activity)


def _key(command: Command) -> str:
    return f"activity/{command}.json"
