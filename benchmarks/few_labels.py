"""THUMOS14 on stand-in features through `refresh`, with few labels, all, or the base classes'.

Usage: python -m benchmarks.few_labels FOLDER WORK [--withheld] [--seeds N...] [--settings S...]
       [--preset NAME] [--processes N]

FOLDER is as for thumos14.py. WORK gets a store and the figures of each run; a second run does only
what is missing. --withheld scores on the unlabeled videos' own labels in place of Test, and is the
one to use when choosing settings. It needs no Ray.
"""

import argparse
import json
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import actionmine
from benchmarks.measuring import describe_machine, keep_to_one_core, mean_and_deviation
from benchmarks.thumos_data import Thumos
from pipeline.messages.formatting import format_table

FEW, ALL, BASE = "few", "all", "base"
_FEW_VIDEOS = 40

Figures = dict[str, float]


@dataclass(frozen=True)
class Run:
    folder: Path
    work: Path
    setting: str
    seed: int
    preset: str | None
    on_withheld: bool

    def figures(self) -> dict[str, Figures]:
        """Of each stage."""
        place = self.work / f"{self.setting}-{self.preset or 'default'}-{self.seed}"
        data = Thumos(self.folder, place / "store")
        data.import_videos(data.training)
        labeled = self._labeled(data)
        annotations = place / "labeled.json"
        data.write_annotations(annotations, coded=self.setting != BASE, training=labeled)
        classes: dict[str, Any] = {"class_vectors": data.vectors} if self.setting == BASE else {}
        result = actionmine.refresh(
            store=data.store, annotations=annotations, preset=self.preset, seed=self.seed, **classes
        )
        assert result.stage1
        models = [result.stage1.model, *(done.train.model for done in result.rounds if done.train)]

        scored = sorted(set(data.training) - set(labeled)) if self.on_withheld else data.test
        figures = {}
        for stage, model in enumerate(models, 1):
            path = place / f"{model}.{'withheld' if self.on_withheld else 'test'}.json"
            if not path.exists():
                path.write_text(json.dumps(self._score(data, model, scored)))
            figures[f"stage {stage}"] = json.loads(path.read_text())
        print(self.setting, self.seed, figures, flush=True)
        return figures

    def _labeled(self, data: Thumos) -> list[str]:
        if self.setting == FEW:
            rng = np.random.default_rng(self.seed)
            return sorted(rng.choice(data.training, _FEW_VIDEOS, replace=False).tolist())
        return data.training if self.setting == ALL else data.labeled("cross-category")

    def _score(self, trained: Thumos, model: str, videos: list[str]) -> Figures:
        """In a copy of the store, so that the test videos never join the pool."""
        with tempfile.TemporaryDirectory() as scratch:
            data = Thumos(self.folder, Path(shutil.copytree(trained.store, Path(scratch, "store"))))
            data.import_videos(videos)
            if self.setting != BASE:
                return {
                    "AP": data.evaluate(model, videos, agnostic=True).average,
                    "mAP": data.evaluate(model, videos, coded=True, named=True).average,
                }
            novel = data.with_novel_classes(videos)
            figures = {
                "AP": data.evaluate(model, videos, agnostic=True).average,
                "AP, novel videos": data.evaluate(model, novel, agnostic=True).average,
            }
            for naming, text_only in [("by text", True), ("mixed", False)]:
                scores = data.evaluate(
                    model, videos, class_vectors=data.vectors, text_only=text_only
                )
                figures[f"base mAP, {naming}"] = scores.base.average
                figures[f"novel mAP, {naming}"] = scores.novel.average
            return figures


def describe(runs: list[dict[str, Figures]], seeds: list[int]) -> str:
    rows = []
    for name in runs[0]["stage 1"]:
        by_stage = {stage: np.array([run[stage][name] for run in runs]) for stage in runs[0]}
        if "stage 2" in by_stage:
            by_stage["gain"] = by_stage["stage 2"] - by_stage["stage 1"]
        for stage, values in by_stage.items():
            each = [f"{value:.1f}" for value in values]
            rows.append([name, stage, *each, *mean_and_deviation(values[:, None].tolist())])
    header = ["", "", *(f"seed {seed}" for seed in seeds), "mean"]
    return format_table(header, rows, text_columns=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--withheld", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--settings", nargs="+", choices=[FEW, ALL, BASE], default=[FEW, ALL, BASE])
    parser.add_argument("--preset")
    parser.add_argument("--processes", type=int, default=min(9, psutil.cpu_count()))
    options = parser.parse_args()
    settings = [name for name in options.settings if not (options.withheld and name == ALL)]
    with ProcessPoolExecutor(options.processes, get_context("spawn"), keep_to_one_core) as pool:
        coming = {
            setting: [
                pool.submit(
                    Run(
                        options.folder,
                        options.work,
                        setting,
                        seed,
                        options.preset,
                        options.withheld,
                    ).figures
                )
                for seed in options.seeds
            ]
            for setting in settings
        }
        runs = {setting: [run.result() for run in own] for setting, own in coming.items()}
    print(describe_machine())
    for setting, own in runs.items():
        print(f"\nLabels: {setting}\n{describe(own, options.seeds)}")


if __name__ == "__main__":
    main()
