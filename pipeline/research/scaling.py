"""Measures what self-training gains with pools of several sizes."""

from pydantic import Field

from pipeline.loop.estimate import Cost, Estimator
from pipeline.loop.holdout import Gain, Holdout
from pipeline.loop.plan import UP_TO_DATE, Step
from pipeline.loop.planning import Planner
from pipeline.loop.result import describe_plan
from pipeline.loop.running import run_steps, trained_in
from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted, format_table
from pipeline.messages.progress import say
from pipeline.schema.records import Record, Result
from pipeline.steps.engine import Engine
from pipeline.steps.training.running import TrainResult, run_training
from pipeline.store.models import Measure, require_model

_DEFAULT_DIVISORS = (16, 4, 1)
TITLES: dict[Measure, str] = {"ap": "average AP", "map": "mAP", "hits": "hits' accuracy and F1"}


class NamedFigure(Record):
    """Holds a score that takes the classes' names into account."""

    stage1: float
    average: float
    gain: Gain


class PoolScore(Result):
    """Holds the score that one size of pool has led to."""

    pool_size: int
    """It is 0 for the control, which trains as long as the smallest pool, on labels alone."""
    model: str
    """The model of the last round, or of stage 1 if no video had a pseudo-label."""
    steps: int
    average: float
    gain: Gain
    """The model's gain over stage 1 in class-agnostic AP."""
    named: dict[Measure, NamedFigure] = Field(default_factory=dict)
    """It has `map` if the models have classes, and `hits` if they have a timeline."""

    def gain_in(self, measure: Measure) -> Gain:
        return self.gain if measure == "ap" else self.named[measure].gain


class ScalingResult(Result):
    """Holds the score of stage 1 and of each size of pool, or the plan of a dry run."""

    plan: list[Step] | None = None
    costs: dict[str, Cost] = Field(default_factory=dict)
    stage1: str | None = None
    stage1_average: float | None = None
    pools: list[PoolScore] = Field(default_factory=list)
    measure: Measure = "ap"
    """The gate would go by this, and so do the two gains below and the plot."""
    last_step: Gain | None = None
    """The gain of the largest pool over the one before it."""
    over_control: Gain | None = None
    """The gain of the best pool over the control."""
    output: str | None = None

    def summary(self) -> str:
        if self.plan:
            return describe_plan(self.plan, self.costs)
        assert self.last_step
        assert self.over_control
        before, last = (pool.pool_size for pool in self.pools[-2:])
        verdict = "More video still paid" if self.last_step.is_clear else "No clear gain"
        lines = [
            self._table(),
            f"\n{verdict} from {before:,} to {counted(last, 'video')}: "
            f"{self.last_step.describe()} points of {TITLES[self.measure]}.",
        ]
        margin = f"{self.over_control.describe()} points"
        if self.over_control.points <= 0:
            lines.append(
                f"The control wins: no pool beats training as long on the labels alone. The best "
                f"has {margin} against it."
            )
        else:
            doubt = "" if self.over_control.is_clear else " That may be chance."
            lines.append(f"The best pool beats the control by {margin}.{doubt}")
        return "\n".join([*lines, f"Wrote the plot to {self.output}."] if self.output else lines)

    def _table(self) -> str:
        named = self.pools[0].named
        header = ["model", "unlabeled videos", "steps", TITLES["ap"], "gain (95% interval)"]
        header += [title for measure in named for title in (TITLES[measure], "gain")]
        first = [str(self.stage1), "", "", f"{self.stage1_average:.1f}", ""]
        rows = [first + [cell for own in named.values() for cell in (f"{own.stage1:.1f}", "")]]
        for pool in self.pools:
            row = [pool.model, f"{pool.pool_size:,}", f"{pool.steps:,}"]
            figures: list[PoolScore | NamedFigure] = [pool, *pool.named.values()]
            rows.append(row + [x for f in figures for x in (f"{f.average:.1f}", f.gain.describe())])
        return format_table(header, rows)


def measure_scaling(
    planner: Planner, engine: Engine, precision: str, sizes: list[int] | None
) -> ScalingResult:
    holdout, sizes = _require_holdout(planner), _choose_sizes(sizes, len(planner.unlabeled))
    say(planner.notes())
    runs = {}
    for size in sizes:
        stage1, rounds = run_steps(planner, engine, precision, size)
        runs[size] = trained_in(rounds)
    runs[0] = train_control(planner, engine, precision, stage1.model, like=runs[sizes[0]])

    first = stage1.model
    models = {size: own[-1].model if own else first for size, own in sorted(runs.items())}
    named: list[Measure] = ["map"] if holdout.compares_by_name(first, *models.values()) else []
    named += ["hits"] if holdout.compares_by_hits(first, *models.values()) else []
    pools = [
        PoolScore(
            pool_size=size,
            model=model,
            steps=sum(result.steps for result in runs[size]),
            average=holdout.score(model).average,
            gain=holdout.gain(model, first),
            named={
                measure: NamedFigure(
                    stage1=holdout.merit(first, measure),
                    average=holdout.merit(model, measure),
                    gain=holdout.gain(model, first, measure),
                )
                for measure in named
            },
        )
        for size, model in models.items()
    ]
    measure = holdout.deciding_measure(first, *models.values())
    best = max(pools[1:], key=lambda pool: pool.gain_in(measure).points)
    return ScalingResult(
        stage1=first,
        stage1_average=holdout.score(first).average,
        pools=pools,
        measure=measure,
        last_step=holdout.gain(pools[-1].model, pools[-2].model, measure),
        over_control=holdout.gain(best.model, models[0], measure),
    )


def plan_scaling(
    planner: Planner, engine: Engine, precision: str, sizes: list[int] | None
) -> ScalingResult:
    """Lists the steps with their costs, and changes nothing."""
    holdout, sizes = _require_holdout(planner), _choose_sizes(sizes, len(planner.unlabeled))
    plans = {size: planner.plan(size).steps for size in sizes}
    # Stage 1 and its labels serve every size.
    smallest = plans[sizes[0]]
    shared = next(index for index, step in enumerate(smallest) if step.name.startswith("stage 2"))
    steps = smallest[:shared]
    for size, own in plans.items():
        pool = f"pool of {size:,}"
        steps += [step.model_copy(update={"name": f"{step.name}, {pool}"}) for step in own[shared:]]
    is_due = any(step.due for step in steps) or not _has_control(planner, sizes[0])
    reason = "it trains as long on the labels alone" if is_due else UP_TO_DATE
    like = [step for step in smallest if step.name.startswith("stage 2") and step.videos]
    steps += [
        Step(name=f"control, round {number}", due=is_due, reason=reason, videos=step.videos)
        for number, step in enumerate(like, 1)
    ]
    reason = "the new models are scored" if is_due else reason
    steps.append(Step(name="scores", due=is_due, reason=reason, videos=len(holdout)))
    estimator = Estimator(planner, None, lambda: planner.store.space, engine, precision)
    return ScalingResult(plan=steps, costs=estimator.costs(steps))


def train_control(
    planner: Planner, engine: Engine, precision: str, model: str, like: list[TrainResult]
) -> list[TrainResult]:
    """Trains on the labeled videos alone, for as many rounds and steps as `like` had."""
    results = []
    for other in like:
        job = planner.with_lineage(planner.job("control", parent=model, steps=other.steps))
        results.append(run_training(job, engine, planner.settings.training.workers, precision))
        model = job.name
    # Each round learns its classes and its timeline anew, so only the last one's matter.
    if results:
        _, timeline = planner.class_jobs(model, None)
        timeline.catch_up(engine)
        planner.keep_classes([model])
    return results


def _has_control(planner: Planner, size: int) -> bool:
    model, *rounds = planner.plan(size).models
    for other in rounds:
        run = require_model(planner.store, other).training
        assert run
        job = planner.job("control", parent=model, steps=run.steps)
        if job.find_model() is None:
            return False
        model = job.name
    return True


def _require_holdout(planner: Planner) -> Holdout:
    if planner.holdout is None:
        raise ActionmineError("A gain is measured on held-out videos. Complete more of them.")
    return planner.holdout


def _choose_sizes(sizes: list[int] | None, available: int) -> list[int]:
    if not available:
        raise ActionmineError("The store has no unlabeled video: all are in the annotations.")
    if sizes and max(sizes) > available:
        unlabeled = counted(available, "unlabeled video")
        raise ActionmineError(f"--sizes {max(sizes)} is more than the store's {unlabeled}.")
    return sorted(set(sizes or (max(1, available // divisor) for divisor in _DEFAULT_DIVISORS)))
