"""Defines the three sets on which self-training is measured, and keeps each run's figures."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import actionmine
from benchmarks.real_footage import Figures, Footage, pairs_of
from benchmarks.thumos_data import Thumos


@dataclass(frozen=True)
class Task:
    """Real footage, which is scored by the segment F1 of the hits on `test`."""

    name: str
    data: Path
    work: Path
    num_labeled: int
    measure = "F1"

    @property
    def folder(self) -> Path:
        return self.data / self.name

    @property
    def annotations(self) -> Path:
        return self.folder / "annotations.json"

    @property
    def full_store(self) -> Path:
        """It has every video, and the model that has learned from all of `training`."""
        return self.place("all labels") / "store"

    @cached_property
    def database(self) -> dict[str, Figures]:
        return json.loads(self.annotations.read_text())["database"]

    @property
    def training(self) -> list[str]:
        return sorted(video for video, own in self.database.items() if own["subset"] == "training")

    @property
    def test(self) -> list[str]:
        return sorted(self.database.keys() - self.training)

    @property
    def from_elsewhere(self) -> list[str]:
        """These videos have no labels."""
        return sorted({file.stem for file in (self.folder / "videos").iterdir()} - {*self.database})

    def place(self, run: str) -> Path:
        return self.work / self.name / run

    def kept(self, run: str, name: str, measure: Callable[[], Figures]) -> Figures:
        return Footage(self.folder, self.place(run)).kept(name, measure)

    def draw(self, seed: int) -> list[str]:
        rng = np.random.default_rng(seed)
        return sorted(rng.choice(self.training, self.num_labeled, replace=False).tolist())

    def write_labels(
        self,
        run: str,
        labeled: list[str],
        with_elsewhere: bool = False,
        held_out: Sequence[str] = (),
    ) -> Path:
        """The videos that it does not name are the pool."""
        database = {video: self.database[video] | {"subset": "training"} for video in labeled}
        database |= {video: self.database[video] | {"subset": "test"} for video in self.test}
        database |= {video: self.database[video] | {"subset": "validation"} for video in held_out}
        for video in [] if with_elsewhere else self.from_elsewhere:
            database[video] = {"subset": "unused", "annotations": []}
        path = self.place(run) / "labels.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"database": database}))
        return path

    def store_for(self, run: str, like: Path | None = None) -> Path:
        """Each run has a copy of a store, so that several can train at once."""
        store = self.place(run) / "store"
        if not store.exists():
            shutil.copytree(like or self.full_store, store)
        return store

    def with_all_labels(self) -> Figures:
        def measure() -> Figures:
            labels = self.write_labels("all labels", self.training)
            result = actionmine.refresh(store=self.full_store, annotations=labels, **self._inputs())
            return {"model": result.current, "score": self.score(self.full_store, result.current)}

        return self.kept("all labels", "figures", measure)

    def hits(self, store: Path, model: str, **options: Any) -> Any:
        test = self.full_store.with_name("labels.json")
        return actionmine.detect(
            store=store, model=model, annotations=test, subset="test", named=True, **options
        )

    def score(self, store: Path, model: str) -> float:
        return Footage(self.folder, store.parent).score(pairs_of(self.hits(store, model).hits))[
            "F1"
        ]

    def _inputs(self) -> Figures:
        return {"videos": [self.folder / "videos"], "engine": "local"}


class ThumosTask(Task):
    """Stand-in features, which are scored by mAP. Vectors take the place of a text encoder."""

    measure = "mAP"

    @property
    def annotations(self) -> Path:
        return self.folder / "thumos14.json"

    @property
    def training(self) -> list[str]:
        return Thumos(self.folder, self.full_store).training

    @property
    def from_elsewhere(self) -> list[str]:
        return []

    def score(self, store: Path, model: str) -> float:
        return Thumos(self.folder, store).evaluate(model, self.test, named=True).average

    def _inputs(self) -> Figures:
        data = Thumos(self.folder, self.full_store)
        data.import_features()
        return {"class_vectors": data.vectors, "engine": "local"}
