"""Measures how much of the gap between few labels and all of them self-training closes."""

from pathlib import Path

import numpy as np
from scipy import stats

import actionmine
from benchmarks.pool.tasks import Figures, Task
from pipeline.engines.local import LocalEngine
from pipeline.loop.classes import GivenClasses
from pipeline.loop.ground_truth import read_truth
from pipeline.loop.planning import Planner
from pipeline.loop.project import read_project
from pipeline.loop.result import RefreshResult
from pipeline.loop.running import trained_in
from pipeline.loop.settings import LoopSettings
from pipeline.messages.formatting import format_table
from pipeline.research.scaling import train_control
from pipeline.schema.settings import with_values
from pipeline.steps.training.selection import OptionalLabels
from pipeline.store.leases import holding
from pipeline.store.ledger import read_ledger
from pipeline.store.store import Store

CONTROL, STAGE_2 = "control", "stage 2"
ELSEWHERE, MOSTLY_UNRELATED = "with videos from elsewhere", "with 9 in 10 unrelated"


def run_draw(task: Task, seed: int) -> Figures:
    """Runs `refresh` with its defaults. Nothing is held out, so the test videos decide nothing."""
    run = f"draw {seed}"
    store = task.store_for(run)

    def both_stages() -> Figures:
        result = self_train(task, run, store, seed)
        models = {"stage 1": result.stage1.model, STAGE_2: result.current}
        return {name: task.score(store, model) for name, model in models.items()} | {
            "model": result.current
        }

    def control() -> Figures:
        model = _train_control(store, self_train(task, run, store, seed))
        return {CONTROL: task.score(store, model)}

    def with_elsewhere() -> Figures:
        other = f"{run}, elsewhere"
        copy = task.store_for(other, like=store)
        return {ELSEWHERE: task.score(copy, self_train(task, other, copy, seed, True).current)}

    figures = task.kept(run, "figures", both_stages) | task.kept(run, CONTROL, control)
    return figures | (task.kept(run, "elsewhere", with_elsewhere) if task.from_elsewhere else {})


def self_train(
    task: Task, run: str, store: Path, seed: int, with_elsewhere: bool = False
) -> RefreshResult:
    labels = task.write_labels(run, task.draw(seed), with_elsewhere)
    return actionmine.refresh(store=store, annotations=labels, seed=seed, min_new=1, engine="local")


def _train_control(location: Path, result: RefreshResult) -> str:
    store, engine = Store.open(location), LocalEngine()
    project = read_project(store)
    settings = with_values(LoopSettings(labels=OptionalLabels()), project.settings)
    classes = project.classes and GivenClasses(project.classes, store.space)
    with holding(store.storage, "models") as lease:
        store = store.under(lease)
        ledger = read_ledger(store)
        truth = read_truth(project, store, ledger, False)
        planner = Planner(store, ledger, truth, settings, engine, classes=classes)
        like = trained_in(result.rounds)
        return train_control(planner, engine, "auto", result.stage1.model, like)[-1].model


def describe(task: Task, full: float, draws: list[Figures]) -> str:
    """The interval is Student's, over the draws. The share is the mean gain over the mean gap."""
    first = np.array([draw["stage 1"] for draw in draws])
    gap = full - first.mean()
    rows = [["stage 1", *(f"{score:.1f}" for score in (*first, first.mean())), "", ""]]
    for name in (CONTROL, STAGE_2, ELSEWHERE, MOSTLY_UNRELATED):
        if all(name in draw for draw in draws):
            scores = np.array([draw[name] for draw in draws])
            gains = scores - first
            margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
            mean, low, high = gains.mean() + np.array([0, -margin, margin])
            gain = f"{mean:+.1f} ({low:+.1f} to {high:+.1f})"
            share = f"{mean / gap:.0%} ({low / gap:.0%} to {high / gap:.0%})"
            rows.append([name, *(f"{x:.1f}" for x in (*scores, scores.mean())), gain, share])
    header = ["", *(f"draw {n}" for n in range(len(draws))), "mean", "gain (95%)", "of the gap"]
    title = f"{task.name}, {task.num_labeled} labeled: {task.measure}. With all labels: {full:.1f}"
    return f"{title}\n{format_table(header, rows)}"
