"""Checks on the test videos whether `--target-precision` keeps its promise."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import actionmine
from benchmarks.pool.tasks import Figures, Task
from benchmarks.real_footage import pairs_of
from pipeline.annotations.dataset import AnnotatedVideo
from pipeline.annotations.reading import read_annotations
from pipeline.loop.scoring import outcomes_of
from pipeline.messages.formatting import format_table
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store

TARGETS = {"default": None, "0.7": 0.7, "0.8": 0.8, "0.9": 0.9}


def judge(hits: Iterable[Any], truth: Mapping[str, AnnotatedVideo], store: Path) -> Figures:
    """A hit is right if it has the class of a label, and a tIoU of 0.5."""
    found, stored = defaultdict(list), Ledger.read(Store.open(store)).stored
    for video, hit in pairs_of(hits):
        found[video].append(hit)
    outcomes = outcomes_of(found, truth, {video: stored[video].duration_seconds for video in truth})
    total, right = (sum(row[column] for row in outcomes.bins) for column in (2, 3))
    return {"hits": total, "right": right, "actions": outcomes.actions}


def check_with_holdout(task: Task) -> Figures:
    """Where the localizer finds the hits, a target needs a holdout. It gets every fourth video."""
    run, held_out = "holdout", task.training[::4]
    labels = task.write_labels(run, sorted({*task.training} - {*held_out}), held_out=held_out)
    actionmine.refresh(store=task.store_for(run), annotations=labels, engine="local")
    return check_targets(task, run)


def check_targets(task: Task, run: str) -> Figures:
    store = task.place(run) / "store"

    def measure() -> Figures:
        videos, figures = read_annotations(task.annotations).videos, {}
        for name, target in TARGETS.items():
            result = task.hits(store, "current", target_precision=target)
            figures[name] = judge(result.hits, {video: videos[video] for video in task.test}, store)
            figures[name]["scores"] = sum(hit.score for hit in result.hits)
            figures[name]["told"] = result.quality and result.quality.overall.precision
        return figures

    return task.kept(run, "precision", measure)


def describe(runs: dict[str, list[Figures]]) -> str:
    """Several runs in one row are pooled, and their lowest precision stands in brackets."""

    def cell(figures: list[Figures]) -> str:
        hits, right, actions = (
            np.array([own[name] for own in figures]) for name in ("hits", "right", "actions")
        )
        if not hits.any():
            return "no hits"
        lowest = f" ({100 * min(right[hits > 0] / hits[hits > 0]):.0f})" if len(hits) > 1 else ""
        return (
            f"{100 * right.sum() / hits.sum():.0f}{lowest}, {100 * right.sum() / actions.sum():.0f}"
        )

    rows = []
    for name, own in runs.items():
        told = [run["default"]["told"] for run in own]
        cells = [cell([run[target] for run in own]) for target in TARGETS]
        scores, hits = (sum(run["default"][key] for run in own) for key in ("scores", "hits"))
        rows.append([name, f"{np.mean(told):.0f}", f"{100 * scores / hits:.0f}", *cells])
    header = ["precision, recall", "`detect` says", "mean score", *TARGETS]
    return format_table(header, rows)
