"""The paper's stage 1 with the `small` preset and all 200 labeled videos of THUMOS14, three seeds.

Usage: python -m benchmarks.thumos14 FOLDER STORE

FOLDER holds thumos14.json, captions96/, captions96_classes.npz and splits/k400.json. A second run
with the same STORE trains only the seeds that are missing.
"""

import sys
from pathlib import Path

import actionmine
from benchmarks.measuring import describe_machine, mean_and_deviation
from benchmarks.thumos_data import Figures, Thumos
from pipeline.messages.formatting import format_table

SEEDS = (0, 1, 2)


def run_seed(data: Thumos, seed: int) -> Figures:
    trained = actionmine.train(
        store=data.store,
        annotations=data.annotations,
        subset="Validation",
        name=f"all-labels-{seed}",
        preset="small",
        recipe="paper",
        seed=seed,
    )
    return data.score(trained.model, data.test)


def main(data: Thumos) -> None:
    data.import_features()
    runs = [run_seed(data, seed) for seed in SEEDS]
    print(describe_machine())
    print(format_table(Figures._fields, [mean_and_deviation(runs)], text_columns=0))


if __name__ == "__main__":
    main(Thumos(Path(sys.argv[1]), Path(sys.argv[2])))
