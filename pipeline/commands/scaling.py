"""`scaling`: what self-training gains with pools of several sizes."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from pipeline.app.report.plots import check_plot_path, plot_gains
from pipeline.commands.decorator import command
from pipeline.engines.choice import choose_engine
from pipeline.loop.ground_truth import read_truth
from pipeline.loop.kept_settings import for_one_run, given_values
from pipeline.loop.planning import Planner
from pipeline.loop.settings import LoopSettings
from pipeline.messages.errors import ActionmineError
from pipeline.research.scaling import TITLES, ScalingResult, measure_scaling, plan_scaling
from pipeline.schema.settings import Count, File, Given, Location, as_list, with_values
from pipeline.steps.engine import Computing
from pipeline.store.leases import holding
from pipeline.store.ledger import read_ledger
from pipeline.store.repair import repair_models
from pipeline.store.store import Store

Sizes = Annotated[list[Count], BeforeValidator(as_list), Field(min_length=1)]


@command
def scaling(
    *,
    store: Location,
    sizes: Sizes | None = None,
    output: File | None = None,
    dry_run: bool = False,
    settings: LoopSettings,
    computing: Computing,
    given: Given,
) -> ScalingResult:
    """Will more video pay? Self-train on pools of several sizes, and plot the gain over stage 1.

    Args:
        store: A folder or an s3:// prefix.
        sizes: Numbers of unlabeled videos. Default: a sixteenth, a quarter and all of them.
        output: The plot: a .png, .svg or .pdf file.
        dry_run: Only print the plan, with the time and disk space for each step.
    """
    if output:
        check_plot_path(output)
    opened = Store.open(store)
    project = for_one_run(opened, given_values(given, settings), ("classes", "min_new"))
    settings = with_values(settings, project.settings)
    settings.training.check()
    engine = choose_engine(computing.engine, settings.training.workers)

    def planner_for(store: Store) -> Planner:
        ledger = read_ledger(store)
        truth = read_truth(project, store, ledger, settings.labels.corrections)
        if truth.holdout is None:
            raise ActionmineError(
                "A gain is measured on held-out videos. Name them with --holdout."
            )
        return Planner(store, ledger, truth, settings, engine, precision=computing.precision)

    if dry_run:
        return plan_scaling(planner_for(opened), engine, computing.precision, sizes)
    with holding(opened.storage, "models") as lease:
        opened = opened.under(lease)
        repair_models(opened)
        result = measure_scaling(planner_for(opened), engine, computing.precision, sizes)
    if output:
        gains = {pool.pool_size: pool.gain_in(result.measure) for pool in result.pools}
        points = {size: (gain.points, gain.interval) for size, gain in gains.items()}
        plot_gains(points, "unlabeled videos", output, TITLES[result.measure])
    return result.model_copy(update={"output": output and str(output)})
