"""Defines what a refresh returns, prints and records."""

from textwrap import indent

from pydantic import Field, computed_field

from pipeline.loop.estimate import Cost
from pipeline.loop.gate import Verdict
from pipeline.loop.holdout import Gain
from pipeline.loop.plan import Step
from pipeline.loop.running import Round, trained_in
from pipeline.messages.errors import some_of
from pipeline.messages.formatting import counted, duration, format_table, size
from pipeline.schema.records import Result
from pipeline.steps.detection.quality import UNCHECKED, Quality
from pipeline.steps.scraping.result import ScrapeResult
from pipeline.steps.training.running import TrainResult
from pipeline.store.models import HoldoutScore


class RefreshResult(Result):
    """Says what each step of a refresh did, and which model is current."""

    plan: list[Step] | None = None
    """The steps of a dry run, in which nothing else is done."""
    costs: dict[str, Cost] = Field(default_factory=dict)
    """A dry run's estimates for the steps that are due, by their names."""
    skipped: str | None = None
    """Names the other run that was at work, in which case nothing was trained or judged."""
    scrape: ScrapeResult | None = None
    stage1: TrainResult | None = None
    rounds: list[Round] = Field(default_factory=list)
    """The rounds of stage 2. There are none if there is no unlabeled video."""
    postponed: str | None = None
    """Why stage 2 was not trained on the new videos."""
    scores: dict[str, HoldoutScore] = Field(default_factory=dict)
    """The scores of the new models, and of the previous one if it has seen no held-out video."""
    gains: dict[str, Gain] = Field(default_factory=dict)
    """The gain of each of those models over stage 1."""
    named_gains: dict[str, Gain] = Field(default_factory=dict)
    """The same gains in mAP with each model's own classes."""
    hit_gains: dict[str, Gain] = Field(default_factory=dict)
    """The same gains in the average of the hits' scores."""
    classes: list[str] | None = None
    classes_kept_with: list[str] = Field(default_factory=list)
    """The models that got classes in this run, given or learned."""
    gate: Verdict | None = None
    quality: Quality | None = None
    """The precision and recall of the current model's hits on held-out labels, if known."""
    current: str | None
    seconds: float = 0.0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def changed(self) -> bool:
        """Whether any step had work to do."""
        scraped = self.scrape and any(
            (self.scrape.encoded, self.scrape.also_encoded, self.scrape.failed)
        )
        promoted = self.gate and self.gate.current != self.gate.previous
        worked = self._labeled_shards() or self._trained() or self.classes_kept_with
        return bool(scraped or worked or promoted)

    def for_the_record(self) -> dict[str, object]:
        return {
            "outcome": "skipped" if self.skipped else "succeeded",
            "message": self.gate.describe() if self.gate else self.skipped,
            "labeled_shards": self._labeled_shards(),
            "trained": self._trained(),
            "gate": self.gate and self.gate.outcome,
            "current": self.current,
        }

    def _labeled_shards(self) -> int:
        return sum(done.label.new_shards for done in self.rounds)

    def _trained(self) -> list[str]:
        stages = [self.stage1, *trained_in(self.rounds)]
        return [stage.model for stage in stages if stage and stage.trained]

    def summary(self) -> str:
        if self.plan:
            return describe_plan(self.plan, self.costs)
        steps = {
            "scrape": self.scrape,
            "stage 1": self.stage1,
            **{f"stage 2, round {number}": done for number, done in enumerate(self.rounds, 1)},
        }
        lines = [f"{name}:\n{indent(step.summary(), '  ')}" for name, step in steps.items() if step]
        if self.gate is None:
            return "\n".join([*lines, f"Skipped. {self.skipped}"])
        if self.postponed:
            lines.append(self.postponed)
        if not self.rounds:
            lines.append("stage 2:\n  Skipped: every video is in the annotations. Scrape others.")
        if self.scores:
            lines.append(self._table())
        ending = f"Done in {self.seconds:.0f} s." if self.changed else "Nothing to do: up to date."
        lines += ["", self.gate.describe()]
        if self.classes and self.gate.current == self.gate.candidate:
            lines.append(f"It keeps the classes {some_of(self.classes)}, so `detect` needs none.")
        elif self.stage1 and self.stage1.classes and self.gate.current == self.gate.candidate:
            lines.append(f"`detect --named` uses its classes: {some_of(self.stage1.classes)}.")
        return "\n".join([*lines, self.quality.table() if self.quality else UNCHECKED, ending])

    def _table(self) -> str:
        return "\n" + format_scores(
            self.scores, self.gains, self.named_gains, self.hit_gains, "stage 1"
        )


def format_scores(
    scores: dict[str, HoldoutScore],
    gains: dict[str, Gain],
    named_gains: dict[str, Gain],
    hit_gains: dict[str, Gain],
    over: str,
) -> str:
    first = next(iter(scores.values()))
    header = ["tIoU", *first.ap, "average", f"over {over} (95% interval)"]

    def row(model: str, figures: dict[str, float], average: float, gain: Gain | None) -> list[str]:
        numbers = (f"{figure:.1f}" for figure in (*figures.values(), average))
        return [model, *numbers, gain.describe() if gain else ""]

    agnostic = [row(model, own.ap, own.average, gains.get(model)) for model, own in scores.items()]
    lines = [f"Class-agnostic AP on the {first.videos:,} videos of {first.subset}:"]
    lines.append(format_table(header, agnostic))
    named = [
        row(model, own.named.map, own.named.average, named_gains.get(model))
        for model, own in scores.items()
        if own.named and own.named.known_classes
    ]
    if named:
        lines += ["mAP with each model's own classes:", format_table(header, named)]
    if any(own.timeline for own in scores.values()):
        lines += [
            "The hits of `detect`:",
            _format_hit_scores(scores, hit_gains, header[-1]),
        ]
    unknown = min((own.named.unknown_classes for own in scores.values() if own.named), default=0)
    if unknown and not named:
        lines.append("There is no mAP: none of the held-out classes had an example to learn from.")
    elif unknown:
        lines.append(
            f"Of the held-out classes, {unknown:,} had no example to learn from, and score 0."
        )
    return "\n".join(lines)


def _format_hit_scores(scores: dict[str, HoldoutScore], gains: dict[str, Gain], last: str) -> str:
    hits = {model: own.hits for model, own in scores.items() if own.hits}
    titles = {"accuracy": "frame accuracy", "segment_f1": "segment F1", "point_f1": "point F1"}
    first = next(iter(hits.values()))
    shown = [name for name in titles if getattr(first, name) is not None]
    rows = [
        [
            model,
            *(f"{getattr(own, name):.1f}" for name in (*shown, "average")),
            gains[model].describe() if model in gains else "",
        ]
        for model, own in hits.items()
    ]
    return format_table(["", *(titles[name] for name in shown), "average", last], rows)


def describe_plan(plan: list[Step], costs: dict[str, Cost]) -> str:
    rows = []
    for step in plan:
        amount = counted(step.videos, "video") + (f", {step.steps:,} steps" if step.steps else "")
        cost = costs.get(step.name) if step.due else None
        time = duration(cost.seconds) if cost and cost.seconds else "unknown"
        figures = [amount, time, size(cost.bytes)] if cost else ["", "", ""]
        rows.append([step.name, "yes" if step.due else "no", *figures, step.reason])
    table = format_table(["step", "due", "size", "time", "disk", "why"], rows, text_columns=6)
    if not any(step.due for step in plan):
        return f"{table}\nNothing to do: up to date."
    times = [cost.seconds for cost in costs.values()]
    time = f"{'at least' if None in times else 'about'} {duration(sum(filter(None, times)))}"
    return (
        f"{table}\nIn all, {time} and {size(sum(cost.bytes for cost in costs.values()))}, if "
        "every video succeeds and is used. Nothing was changed."
    )
