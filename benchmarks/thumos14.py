"""Accuracy of the `small` preset on THUMOS14 with all 200 labeled videos, over three seeds.

Usage: python benchmarks/thumos14.py FOLDER STORE

FOLDER holds thumos14.json, captions96/, captions96_classes.npz and splits/k400.json. A second run
with the same STORE trains only the seeds that are missing.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import describe_machine

import actionmine
from pipeline.reporting import format_table

SEEDS = (0, 1, 2)


def run_seed(folder: Path, store: str, seed: int) -> list[float]:
    annotations, model = folder / "thumos14.json", f"all-labels-{seed}"
    actionmine.train(
        store=store,
        annotations=annotations,
        subset="Validation",
        name=model,
        preset="small",
        seed=seed,
    )
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        results = Path(file.name)
        test = {"annotations": annotations, "subset": "Test"}
        actionmine.detect(store=store, model=model, output=results, **test)
        agnostic = actionmine.evaluate([results], agnostic=True, **test)
        vectors = folder / "captions96_classes.npz"
        actionmine.detect(store=store, model=model, class_vectors=vectors, output=results, **test)
        named = actionmine.evaluate([results], split=folder / "splits" / "k400.json", **test)
    return [agnostic.average, *(scores.map["0.5"] for scores in (named, named.base, named.novel))]


def main(folder: Path, store: str) -> None:
    actionmine.import_features(folder / "captions96", store=store, fps=10, window=6, stride=4)
    runs = np.array([run_seed(folder, store, seed) for seed in SEEDS])
    rows = dict(zip(map(str, SEEDS), runs, strict=True))
    rows |= {"mean": runs.mean(axis=0), "deviation": runs.std(axis=0, ddof=1)}
    print(describe_machine())
    print(
        format_table(
            ["seed", "agnostic average AP", "mAP@0.5", "base", "novel"],
            [[name, *(f"{figure:.1f}" for figure in row)] for name, row in rows.items()],
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
