"""`evaluate` against the textbook's loop, and how soon short commands answer."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import actionmine
from benchmarks.speed.localizing import new_model, stored, thumos_videos
from benchmarks.speed.timing import Row, median_seconds
from localizer.segments import tiou
from tests.samples import make_clip

_THRESHOLDS = [step / 10 for step in range(1, 10)]
_SHORT_SNIPPETS = 150


def match_plainly(results: Path, annotations: Path) -> int:
    """Only the matching, one detection and one threshold at a time. Gives the hits."""
    truth = defaultdict(list)
    for video, entry in json.loads(annotations.read_text())["database"].items():
        for action in entry["annotations"]:
            truth[video, action["label"]].append(list(map(float, action["segment"])))
    taken = set()
    for video, detections in json.loads(results.read_text())["results"].items():
        for found in sorted(detections, key=lambda found: -found["score"]):
            key = video, found["label"]
            overlaps = tiou(np.array(found["segment"]), np.reshape(truth[key], (-1, 2)))
            for threshold in _THRESHOLDS:
                fitting = (n for n in overlaps.argsort()[::-1] if overlaps[n] >= threshold)
                free = (hit for n in fitting if (hit := (key, threshold, n)) not in taken)
                taken.add(next(free, None))
    return len(taken - {None})


def run_command(*words: object) -> None:
    command = [Path(sys.executable).with_name("actionmine"), *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)


def measure(data: Path, _: list[str]) -> Iterator[Row]:
    results, truth = data / "stpn/results.json", data / "stpn/gt.json"
    ours, plain = median_seconds(
        lambda: actionmine.evaluate(results, annotations=truth, subset="test", tiou=_THRESHOLDS),
        lambda: match_plainly(results, truth),
        rounds=3,
    )
    yield Row("evaluate", f"{ours:.3f} s", f"{plain:.3f} s", f"{plain / ours:.1f}x")
    with tempfile.TemporaryDirectory() as folder:
        (video,) = thumos_videos(data, 1)
        short = video._replace(features=video.features[:_SHORT_SNIPPETS])
        stored([[short]], new_model(), Path(folder))
        commands = {
            "--help": ["--help"],
            "scrape --help": ["scrape", "--help"],
            "detect, a stored video of 20 s": ["detect", "v0", "--store", folder, "--model=random"],
        }
        for name, words in commands.items():
            yield Row(name, f"{median_seconds(partial(run_command, *words), rounds=5)[0]:.2f} s")
    yield first_scrape()


def first_scrape() -> Row:
    """One file into a new store, against what any program with this encoder must wait for."""
    program = "import timm; timm.create_model('resnet18')"
    with tempfile.TemporaryDirectory() as folder:
        clip = make_clip(Path(folder, "clip.mp4"), 20, source="testsrc2=size=426x240:rate=25")
        flags = "--encoder", "timm:resnet18.a1_in1k", "--frame-step", 16
        ours, bare = median_seconds(
            lambda: run_command("scrape", clip, "--store", tempfile.mkdtemp(dir=folder), *flags),
            lambda: subprocess.run([sys.executable, "-c", program], check=True),
            rounds=5,
        )
    figures = f"{ours:.1f} s", f"{bare:.1f} s to import timm", f"{ours / bare:.2f} times as long"
    return Row("scrape, one file of 20 s", *figures)
