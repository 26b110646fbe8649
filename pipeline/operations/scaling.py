"""`scaling`: what self-training gains with pools of several sizes."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from localizer.settings import RecipeName
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import read_split
from pipeline.errors import ActionmineError
from pipeline.formatting import counted, format_table
from pipeline.inference.holdout import Gain, Holdout, choose_holdout
from pipeline.operations.support import arguments as types
from pipeline.operations.support.opening import lease_on, read_ledger
from pipeline.operations.support.self_training import SelfTraining, trained_in
from pipeline.operations.support.session import Result, operation, session
from pipeline.operations.train import TrainResult
from pipeline.plots import check_plot_path, plot_gains
from pipeline.store.store import Store
from pipeline.training.planning import JobSettings
from pipeline.training.presets import DEFAULT_PRESET, find_preset
from pipeline.training.selection import select_labeled

_DEFAULT_DIVISORS = (16, 4, 1)
Sizes = Annotated[list[types.Count], BeforeValidator(types.as_list), Field(min_length=1)]


class PoolScore(Result):
    pool_size: int
    """0 for the control, which trains as long as the smallest pool on the labeled videos alone."""
    model: str
    """That of the last round; stage 1 if no video had a pseudo-label."""
    steps: int
    average: float
    gain: Gain
    """Over stage 1."""


class ScalingResult(Result):
    stage1: str
    stage1_average: float
    pools: list[PoolScore]
    last_step: Gain
    """The gain of the largest pool over the one before it."""
    output: str | None

    def summary(self) -> str:
        rows = [
            [p.model, f"{p.pool_size:,}", f"{p.steps:,}", f"{p.average:.1f}", p.gain.describe()]
            for p in self.pools
        ]
        table = format_table(
            ["model", "unlabeled videos", "steps", "average AP", "gain (95% interval)"],
            [[self.stage1, "", "", f"{self.stage1_average:.1f}", ""], *rows],
        )
        before, last = (pool.pool_size for pool in self.pools[-2:])
        verdict = "More video still paid" if self.last_step.is_clear else "No clear gain"
        lines = [
            table,
            f"\n{verdict} from {before:,} to {counted(last, 'video')}: "
            f"{self.last_step.describe()} points.",
        ]
        return "\n".join([*lines, f"Wrote the plot to {self.output}."] if self.output else lines)


@operation
def scaling(
    *,
    store: types.Location,
    annotations: types.File,
    subset: str = "training",
    holdout: str | None = None,
    sizes: Sizes | None = None,
    output: types.File | None = None,
    preset: str = DEFAULT_PRESET,
    recipe: RecipeName = "default",
    split: types.File | None = None,
    split_index: types.Index | None = None,
    threshold: types.Threshold | None = None,
    rounds: types.Count = 1,
    steps: types.Count | None = None,
    learning_rate: types.Rate | None = None,
    batch_size: types.Count | None = None,
    seed: types.Seed = 0,
    workers: types.Count | None = None,
    precision: types.Precision = "auto",
) -> ScalingResult:
    """Will more video pay? Self-train on pools of several sizes, and plot the gain over stage 1.

    Args:
        store: A folder or an s3:// prefix.
        annotations: A JSON or CSV file, or THUMOS14's folder.
        subset: The labeled videos. Those of other subsets are never trained on.
        holdout: The subset on which models are compared. Default: validation.
        sizes: Numbers of unlabeled videos. Default: a sixteenth, a quarter and all of them.
        output: The plot: a .png, .svg or .pdf file.
        preset: thumos14, thumos14-web, fineaction, fineaction-web, activitynet or small.
        recipe: paper trains and labels exactly as the paper does.
        split: Base and novel classes. Only videos of base classes keep their labels.
        split_index: Which split, if the file has several.
        threshold: The lowest score of a pseudo-label. Default: auto, or the paper's in its recipe.
        rounds: How often stage 2 labels and trains.
        steps: For stage 1 and each round, in place of the preset's epochs.
        learning_rate: For both stages, in place of the preset's.
        batch_size: In place of the preset's. Videos per step over all workers.
        seed: For the first weights, the order of the videos and the augmentation.
        workers: Training processes. Default: one a GPU, or one.
        precision: auto uses bfloat16 where the hardware has it.
    """
    reporter = session().reporter
    find_preset(preset, recipe)
    if output:
        check_plot_path(output)
    annotated = read_annotations(annotations)
    holdout = choose_holdout(annotated, subset, holdout)
    if holdout is None:
        raise ActionmineError("A gain is measured on held-out videos. Name them with --holdout.")
    opened = Store.open(store)
    with lease_on(opened, "models"):
        ledger = read_ledger(opened)
        labeled = select_labeled(ledger, annotated, subset, read_split(split, split_index))
        settings = JobSettings(preset, steps, learning_rate, batch_size, seed, precision, recipe)
        training = SelfTraining(opened, ledger, labeled, settings, threshold, rounds, workers)
        sizes = _choose_sizes(sizes, len(training.unlabeled_videos()))
        reporter.say("\n".join(labeled.notes))
        result = measure_scaling(
            training, Holdout(opened, ledger, annotated, holdout, reporter), sizes
        )
    if output:
        gains = {pool.pool_size: (pool.gain.points, pool.gain.interval) for pool in result.pools}
        plot_gains(gains, "unlabeled videos", output)
    return result.model_copy(update={"output": output and str(output)})


def measure_scaling(training: SelfTraining, holdout: Holdout, sizes: list[int]) -> ScalingResult:
    stage1 = training.stage1().model

    def score(size: int, trained: list[TrainResult]) -> PoolScore:
        model = trained[-1].model if trained else stage1
        return PoolScore(
            pool_size=size,
            model=model,
            steps=sum(result.steps for result in trained),
            average=holdout.score(model).average,
            gain=holdout.gain(model, stage1),
        )

    runs = {size: trained_in(training.rounds(stage1, size)) for size in sizes}
    runs[0] = list(training.control(stage1, like=runs[sizes[0]]))
    pools = [score(size, runs[size]) for size in sorted(runs)]
    return ScalingResult(
        stage1=stage1,
        stage1_average=holdout.score(stage1).average,
        pools=pools,
        last_step=holdout.gain(pools[-1].model, pools[-2].model),
        output=None,
    )


def _choose_sizes(sizes: list[int] | None, available: int) -> list[int]:
    if not available:
        raise ActionmineError("The store has no unlabeled video: all are in the annotations.")
    if sizes and max(sizes) > available:
        unlabeled = counted(available, "unlabeled video")
        raise ActionmineError(f"--sizes {max(sizes)} is more than the store's {unlabeled}.")
    return sorted(set(sizes or (max(1, available // divisor) for divisor in _DEFAULT_DIVISORS)))
