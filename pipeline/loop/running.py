"""Carries out self-training's plan, a step at a time."""

from collections.abc import Iterable

from pipeline.loop.plan import Scoring
from pipeline.loop.planning import Planner
from pipeline.messages.progress import begin_step
from pipeline.schema.records import Result
from pipeline.steps.engine import Engine
from pipeline.steps.labeling.planning import Labeling
from pipeline.steps.labeling.running import LabelResult, run_labeling
from pipeline.steps.training.classes import ClassJob
from pipeline.steps.training.job import Job
from pipeline.steps.training.running import TrainResult, run_training
from pipeline.steps.training.timeline import TimelineJob
from pipeline.store.models import require_model


class Round(Result):
    """Says what one round of labeling and training did."""

    label: LabelResult
    unlabeled_videos: int
    """How many videos the round could use. The ones without a pseudo-label are left out."""
    pseudo_labeled_videos: int
    train: TrainResult | None
    """This is None if no unlabeled video has a pseudo-label."""

    def summary(self) -> str:
        used, advice = self.pseudo_labeled_videos, "lower --threshold"
        if self.label.unfamiliar_videos >= self.unlabeled_videos:
            advice = "scrape videos that are more like the labeled ones"
        return (
            f"{self.label.describe_work()} At threshold {self.label.threshold:g}, {used:,} of "
            f"{self.unlabeled_videos:,} unlabeled videos have a pseudo-label."
            f"{self.label.describe_unfamiliar()}\n"
            + (self.train.summary() if self.train else f"Nothing to train on: {advice}.")
        )


def run_steps(
    planner: Planner,
    engine: Engine,
    precision: str,
    pool_size: int | None = None,
    classes_learned: list[str] | None = None,
) -> tuple[TrainResult, list[Round]]:
    """Runs until nothing is due. Returns stage 1 and the rounds, whether they had work or not.

    The models that learn their classes are added to `classes_learned`.
    """
    trained: dict[str, TrainResult] = {}
    labeled: dict[str, LabelResult] = {}
    learners = [] if classes_learned is None else classes_learned
    plan = planner.plan(pool_size)
    while plan.next_work:
        work = plan.next_work
        if isinstance(work, Job | Labeling):
            # The gate follows the plan.
            first, *later = (s.name for s in plan.steps if s.due and s.is_numbered)
            begin_step(first, len(later) + 1)
        if isinstance(work, Job):
            trained[work.name] = run_training(
                planner.with_lineage(work), engine, planner.settings.training.workers, precision
            )
        elif isinstance(work, ClassJob):
            work.run()
            learners.append(work.card.name)
        elif isinstance(work, TimelineJob):
            work.run(engine)
            learners.append(work.classes.card.name)
        elif isinstance(work, Scoring):
            learners += planner.keep_classes([work.model])
            work.holdout.score_again(work.model)
        else:
            labeled[work.name] = run_labeling(work, engine, None, precision)
        plan = planner.plan(pool_size)

    store = planner.store
    results = [trained.get(m) or TrainResult.of(require_model(store, m)) for m in plan.models]
    stage1, *students = (result.with_classes(store) for result in results)
    rounds = [
        Round(
            label=labeled.get(labeling.name) or LabelResult.of(labeling.label_set),
            unlabeled_videos=pool_size or len(planner.unlabeled),
            pseudo_labeled_videos=len(pool.videos),
            train=students[number] if number < len(students) else None,
        )
        for number, (labeling, pool) in enumerate(plan.rounds)
    ]
    return stage1, rounds


def trained_in(rounds: Iterable[Round]) -> list[TrainResult]:
    return [done.train for done in rounds if done.train]
