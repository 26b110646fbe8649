"""The plan of self-training: its steps, each with whether it is due and why."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.loop.holdout import Holdout
from pipeline.schema.records import Record
from pipeline.steps.labeling.planning import Labeling
from pipeline.steps.training.classes import ClassJob
from pipeline.steps.training.job import Job
from pipeline.steps.training.selection import Pool
from pipeline.steps.training.timeline import TimelineJob

COMING = "(coming)"
"""A plan that is made before a scrape gives this shard to the videos that are to be scraped."""
UP_TO_DATE = "up to date"


class Scoring(NamedTuple):
    """Scores a model before the gate does, for its threshold or to decide on another round."""

    holdout: Holdout
    model: str


Work = Job | ClassJob | TimelineJob | Scoring | Labeling


class Step(Record):
    """One line of the plan that `refresh --dry-run` prints."""

    name: str
    due: bool
    reason: str
    videos: int
    """How many videos it works on. If it waits for another step, this is an upper bound."""
    steps: int | None = None
    """The number of training steps, with `--workers` workers or else one."""
    model: str | None = None
    """The model that it trains or labels with, if that is known yet."""

    @property
    def is_numbered(self) -> bool:
        """In the progress lines, a model's classes and its score count as part of its training."""
        return self.name not in ("learn classes", "classes", "score")


@dataclass
class Plan:
    """Holds the steps in order, and the work of the first one that is due."""

    steps: list[Step] = field(default_factory=list)
    next_work: Work | None = None
    """The later steps can be planned exactly only after this work is done."""
    models: list[str] = field(default_factory=list)
    """The models of stage 1 and of each round, as far as they are trained."""
    rounds: list[tuple[Labeling, Pool]] = field(default_factory=list)
    """The rounds whose pseudo-labels are made."""

    def add(self, step: Step, work: Work | None = None) -> None:
        self.steps.append(step)
        if step.due and self.next_work is None:
            self.next_work = work
