"""What unlabeled video adds, and whether hits and pseudo-labels can be trusted.

Usage: python -m benchmarks.pool DATA WORK [--draws N] [--processes N]

DATA has the folders suturing, golf, reels, thumos14 and charades. WORK gets the stores and each
run's figures; a second run does only what is missing. It needs no Ray.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil

from benchmarks.measuring import describe_machine, keep_to_one_core
from benchmarks.pool import gap, precision, unrelated
from benchmarks.pool.tasks import Task, ThumosTask

_ALL, _FIRST = "all labels", "draw 0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--processes", type=int, default=psutil.cpu_count())
    options = parser.parse_args()
    places, seeds = (options.data, options.work), list(range(options.draws))
    suturing, golf, reels = (
        Task(name, *places, count) for name, count in [("suturing", 4), ("golf", 6), ("reels", 12)]
    )
    thumos = ThumosTask("thumos14", *places, 10)
    tasks = suturing, golf, thumos

    with ProcessPoolExecutor(options.processes, get_context("spawn"), keep_to_one_core) as pool:
        on_reels = pool.submit(unrelated.train_on_reels, reels)
        full = list(pool.map(Task.with_all_labels, tasks))
        coming = {task: [pool.submit(gap.run_draw, task, s) for s in seeds] for task in tasks}
        draws = {task: [run.result() for run in runs] for task, runs in coming.items()}

        mixed = pool.submit(unrelated.with_unrelated_pool, suturing, golf, seeds)
        held_out = pool.submit(precision.check_with_holdout, thumos)
        runs = {reels: _ALL, suturing: _FIRST, golf: _FIRST}
        strange = pool.map(unrelated.on_strange_footage, runs, runs.values())
        camera = pool.submit(unrelated.with_new_camera, suturing, _FIRST)
        elsewhere = pool.submit(unrelated.from_elsewhere, golf, _FIRST)
        checks = {
            "suturing, all labels": (suturing, [_ALL]),
            "suturing, 4 labeled": (suturing, [f"draw {seed}" for seed in seeds]),
        }
        checked = {
            name: pool.map(precision.check_targets, [task] * len(own), own)
            for name, (task, own) in checks.items()
        }

    for draw, more in zip(draws[suturing], mixed.result(), strict=True):
        draw |= more
    false_hits = {
        f"{task.name} model, {footage}": figures
        for task, own in zip(runs, strange, strict=True)
        for footage, figures in own.items()
    }
    on_golf = [draw["golf"] for draw in draws[suturing]]
    false_hits["all suturing models, golf"] = {
        k: sum(own[k] for own in on_golf) for k in on_golf[0]
    }
    recalls = on_reels.result() | {
        "suturing: actions from a new camera": camera.result(),
        "golf: videos from elsewhere with a hit": elsewhere.result(),
    }
    tables = [
        describe_machine(),
        *(gap.describe(t, own["score"], draws[t]) for t, own in zip(tasks, full, strict=True)),
        unrelated.describe(false_hits, recalls),
        precision.describe(
            {name: list(own) for name, own in checked.items()}
            | {"thumos14, 50 held out": [held_out.result()]}
        ),
    ]
    print(*tables, sep="\n\n")


if __name__ == "__main__":
    main()
