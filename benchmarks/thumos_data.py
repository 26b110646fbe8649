"""THUMOS14 on stand-in features: its store, its two settings with few labels, and its scores."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import actionmine
from pipeline.annotations.dataset import class_keys
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import read_split

SETTINGS = ("few labels", "cross-category")


class Figures(NamedTuple):
    agnostic: float
    """Average AP at tIoU 0.3 to 0.7."""
    agnostic_novel: float
    """The same on the videos that hold a novel class."""
    all: float
    """mAP at 0.5, like `base` and `novel`."""
    base: float
    novel: float


class Thumos:
    def __init__(self, folder: Path, store: Path) -> None:
        self.folder, self.store = folder, store
        self.annotations = folder / "thumos14.json"
        self.vectors = folder / "captions96_classes.npz"
        self._split = folder / "splits" / "k400.json"
        self._database = json.loads(self.annotations.read_text())["database"]
        annotated = read_annotations(self.annotations)
        self.training, self.test = (sorted(annotated.subset(s)) for s in ("Validation", "Test"))
        split = read_split(self._split, None)
        assert split
        videos, base = annotated.videos, split.keys("base")
        self._with_novel = {video for video in videos if class_keys(videos[video].actions) - base}

    def import_features(self) -> None:
        """The test videos get shards of their own, which then need no pseudo-labels."""
        self.import_videos(self.training)
        self.import_videos(self.test)

    def import_videos(self, videos: list[str]) -> None:
        with tempfile.TemporaryDirectory() as part:
            for video in videos:
                shutil.copy(self.folder / "captions96" / f"{video}.npy", part)
            actionmine.import_features(part, store=self.store, fps=10, window=6, stride=4)

    def with_novel_classes(self, videos: list[str]) -> list[str]:
        return [video for video in videos if video in self._with_novel]

    def labeled(self, setting: str) -> list[str]:
        if setting == "few labels":
            return self.training[::5]
        return [video for video in self.training if video not in self._with_novel]

    def withheld(self, setting: str) -> list[str]:
        return sorted(set(self.training) - set(self.labeled(setting)))

    def write_annotations(self, path: Path, coded: bool = False, **subsets: list[str]) -> Path:
        """If coded, the classes get names that mean nothing."""
        database = {}
        for subset, videos in subsets.items():
            for video in videos:
                entry = self._database[video] | {"subset": subset}
                if coded:
                    entry["annotations"] = [
                        {"segment": action["segment"], "label": f"code {action['label_id']}"}
                        for action in entry["annotations"]
                    ]
                database[video] = entry
        path.write_text(json.dumps({"database": database}))
        return path

    def evaluate(self, model: str, videos: list[str], coded: bool = False, **naming: Any) -> Any:
        """`naming` has the options of `detect`."""
        with tempfile.TemporaryDirectory() as scratch:
            results = Path(scratch, "results.json")
            truth = self.write_annotations(Path(scratch, "truth.json"), coded, scored=videos)
            actionmine.detect(
                store=self.store, model=model, annotations=truth, output=results, **naming
            )
            split = self._split if "class_vectors" in naming else None
            return actionmine.evaluate([results], annotations=truth, split=split)

    def score(self, model: str, videos: list[str]) -> Figures:
        agnostic = [
            self.evaluate(model, part, agnostic=True).average
            for part in (videos, self.with_novel_classes(videos))
        ]
        named = self.evaluate(model, videos, class_vectors=self.vectors, text_only=True)
        sides = (named, named.base, named.novel)
        return Figures(*agnostic, *(side.map["0.5"] if side else float("nan") for side in sides))
