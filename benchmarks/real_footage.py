"""Frame accuracy and segment F1 on real videos that people have labeled, with the defaults.

Usage: python -m benchmarks.real_footage DATA WORK [--sets NAME...] [--seeds N...] [--parts P...]

Each set is a folder of DATA with `videos/` and `annotations.json`, whose subsets are `training` and
`test`. WORK gets a store for each, and the figures; a second run does only what is missing. The
points, the moved camera and the times are of the first seed.
"""

import argparse
import json
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import actionmine
from benchmarks.measuring import describe_machine, mean_and_deviation
from pipeline.annotations.agreement import compare_labels
from pipeline.annotations.reading import read_annotations
from pipeline.messages.formatting import format_table
from pipeline.schema.segment import Segment
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.naming import own_namers
from pipeline.steps.detection.other_streams import OtherFeatures
from pipeline.steps.detection.ranking import Ranking
from pipeline.store.ledger import Ledger
from pipeline.store.models import require_model
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel

SETS = ("suturing", "golf", "badminton")
PARTS = ("accuracy", "streams", "points", "camera", "baseline")
# The parts that encode videos again take this many seconds of them.
_SAMPLE_SECONDS = 240
# The camera zooms in by a ninth, and turns to the right and down.
_MOVED_CAMERA = "crop=0.9*iw:0.9*ih:0.1*iw:0.1*ih,scale=trunc(iw/2)*2:trunc(ih/2)*2"

Figures = dict[str, Any]


@dataclass(frozen=True)
class Footage:
    folder: Path
    work: Path

    @property
    def store(self) -> Path:
        return self.work / "store"

    def kept(self, name: str, measure: Callable[[], Figures]) -> Figures:
        path = self.work / f"{name}.json"
        if not path.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(measure()))
            print(self.folder.name, name, path.read_text(), flush=True)
        return json.loads(path.read_text())

    def trained(self, seed: int, labels: str = "annotations.json") -> Figures:
        """Runs the command that a user would, and scores each model's hits on `test`."""

        def measure() -> Figures:
            file, clock = self.folder / labels, Clock()
            store = self.store
            if labels != "annotations.json":
                store = shutil.copytree(store, self.work / "store of points", dirs_exist_ok=True)
            result = actionmine.refresh(
                videos=[self.folder / "videos"], annotations=file, store=store, seed=seed
            )
            figures = clock.read() | {"model": result.current, "encoded": result.scrape.encoded}
            figures["scrape minutes"] = result.scrape.seconds / 60
            for name, model in {"stage 1": result.stage1.model, "current": result.current}.items():
                found = actionmine.detect(
                    store=store, model=model, annotations=file, subset="test", named=True
                )
                figures[name] = self.score(pairs_of(found.hits), labels=labels)
            return figures

        return self.kept(f"{Path(labels).stem}-{seed}", measure)

    def score(
        self,
        hits: Iterable[tuple[str, Segment]],
        videos: Iterable[str] | None = None,
        labels: str = "annotations.json",
    ) -> Figures:
        stored = Ledger.read(Store.open(self.store)).stored
        truth = read_annotations(self.folder / labels).subset("test")
        truth = {video: truth[video] for video in videos or truth}
        found = defaultdict(list)
        for video, hit in hits:
            found[video].append(hit)
        seconds = {video: stored[video].duration_seconds for video in truth}
        apart, joined = (
            compare_labels(found, truth, seconds, join_touching=own).agreement
            for own in (False, True)
        )
        return {
            "accuracy": apart.labeled_accuracy,
            "F1": joined.segment_f1,
            "accuracy with background": apart.accuracy,
            "F1 with repeats": apart.segment_f1,
            "point F1": apart.point_f1,
        }

    def by_streams(self, seed: int) -> Figures:
        """Scores the same model when it is given only some of its streams."""

        def measure() -> Figures:
            store = Store.open(self.store)
            model = StoredModel(store, require_model(store, self.trained(seed)["model"]))
            namers, others = own_namers(model), OtherFeatures(store, model.other_streams)
            finder = Finder(store.space.grid, model, None, namers, DetectionSettings(), "auto")
            choices = {"CLIP alone": []}
            choices |= {f"with {name.split('-')[0]}": [name] for name in model.other_streams}
            rankings = {name: Ranking(finder) for name in choices}
            for video in Ledger.read(store).stream_features(store, self._test_videos()):
                features, candidates = others.of(video), finder.segments(video)
                for name, streams in choices.items():
                    given = {stream: features[stream] for stream in streams}
                    rankings[name].add(video._replace(other_streams=given), candidates)
            return {name: self.score(own.ranked()) for name, own in rankings.items()}

        return self.kept(f"streams-{seed}", measure)

    def with_moved_camera(self, seed: int) -> Figures:
        def measure() -> Figures:
            model, files = self.trained(seed)["model"], self._sample()
            moved = self.work / "moved"
            moved.mkdir(exist_ok=True)
            for video, file in files.items():
                write_filtered(file, _MOVED_CAMERA, moved / f"{video}.mp4")
            results = {
                name: actionmine.detect(videos, store=self.store, model=model, named=True)
                for name, videos in {"before": list(files), "moved": [moved]}.items()
            }
            return {name: self.score(pairs_of(own.hits), files) for name, own in results.items()}

        return self.kept(f"camera-{seed}", measure)

    def baseline(self) -> Figures:
        """Times ViT-B/32 at frame step 8 on some videos, and scales that to all of them."""

        def measure() -> Figures:
            files, stored = self._sample(), Ledger.read(Store.open(self.store)).stored
            shutil.rmtree(self.work / "baseline", ignore_errors=True)
            clock = Clock()
            actionmine.scrape(
                list(files.values()),
                store=self.work / "baseline",
                encoder="openclip:ViT-B-32/openai",
                frame_step=8,
            )
            seconds = {video: row.duration_seconds for video, row in stored.items()}
            factor = sum(seconds.values()) / sum(seconds[video] for video in files)
            return {name: factor * minutes for name, minutes in clock.read().items()}

        return self.kept("baseline", measure)

    def _test_videos(self) -> list[str]:
        return sorted(read_annotations(self.folder / "annotations.json").subset("test"))

    def _sample(self) -> dict[str, Path]:
        stored, videos = Ledger.read(Store.open(self.store)).stored, self._test_videos()
        ends = np.cumsum([stored[video].duration_seconds for video in videos])
        chosen = videos[: np.searchsorted(ends, _SAMPLE_SECONDS) + 1]
        return {video: Path(stored[video].source) for video in chosen}


class Clock:
    """Measures the time that passes, and the processor time of this process and its children."""

    def __init__(self) -> None:
        self._start = self._now()

    def read(self) -> dict[str, float]:
        return dict(zip(["minutes", "core minutes"], (self._now() - self._start) / 60, strict=True))

    def _now(self) -> np.ndarray:
        return np.array([time.perf_counter(), sum(psutil.Process().cpu_times()[:4])])


def write_filtered(file: Path, filters: str, output: Path) -> None:
    command = ["ffmpeg", "-v", "error", "-y", "-i", file, "-vf", filters]
    subprocess.run([*command, "-preset", "veryfast", output], check=True)


def pairs_of(hits: Iterable[Any]) -> list[tuple[str, Segment]]:
    return [(hit.video, Segment(*hit.segment, hit.label, hit.score)) for hit in hits]


def _cell(runs: list[Figures], *names: str) -> str:
    if len(runs) == 1:
        return ", ".join(f"{runs[0][name]:.1f}" for name in names)
    return ", ".join(mean_and_deviation([[run[name] for name in names] for run in runs]))


def column_of(footage: Footage, seeds: list[int], parts: list[str]) -> dict[str, str]:
    runs, both = [footage.trained(seed) for seed in seeds], ("accuracy", "F1")
    current, first = [run["current"] for run in runs], runs[0]
    column = {
        "accuracy, F1": _cell(current, *both),
        "with background and repeats": _cell(
            current, "accuracy with background", "F1 with repeats"
        ),
        "stage 1": _cell([run["stage 1"] for run in runs], *both),
    }
    if "streams" in parts:
        by_seed = [footage.by_streams(seed) for seed in seeds]
        column |= {name: _cell([own[name] for own in by_seed], *both) for name in by_seed[0]}
    if "points" in parts and (footage.folder / "hits.csv").exists():
        points = footage.trained(seeds[0], "hits.csv")["current"]
        column["F1 of points"] = _cell([points], "point F1")
    if "camera" in parts:
        camera = footage.with_moved_camera(seeds[0])
        column |= {f"some videos, {name}": _cell([own], *both) for name, own in camera.items()}
    if first["encoded"]:
        column["minutes, core minutes"] = _cell([first], "minutes", "core minutes")
    if "baseline" in parts:
        column["ViT-B/32 at step 8"] = _cell([footage.baseline()], "minutes", "core minutes")
    return column


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    columns = [
        column_of(Footage(options.data / name, options.work / name), options.seeds, options.parts)
        for name in options.sets
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
    print(describe_machine())
    print(format_table(["", *options.sets], rows))


if __name__ == "__main__":
    main()
