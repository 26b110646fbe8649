"""What a GPU does with default settings. It needs no data, and times Ray if that is installed.

Usage: python -m benchmarks.gpu [--parts PART...] [--rehearse]

Each part runs in a process of its own with a time limit, so that the whole ends within 18 minutes,
and prints its rows as it goes. --rehearse runs the same code at a tiny size on a CPU.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch

import actionmine
from benchmarks.measuring import describe_machine
from benchmarks.speed import localizing
from benchmarks.speed.feeding import on_threads, repeated
from benchmarks.speed.material import (
    fast_paths_on_the_cpu,
    save_random_layout,
    save_random_vit,
    write_plain_task,
)
from benchmarks.speed.timing import Row, seconds_of
from localizer.classes.naming import Classifier, unit_length
from localizer.learning.batches import Example
from localizer.learning.cuda_graphs import Replayed
from localizer.segments import Proposals
from localizer.timeline.fitting import Fitting
from localizer.timeline.scheme import VideoLabels, scheme_for
from pipeline.hardware.devices import best_device, computing_in, encoder_dtype
from pipeline.hardware.devices import on_threads as on_cores
from pipeline.hardware.resources import Node, Workers, decoders_for, plan_training, usable_cores
from pipeline.loop.stream_choice import plan_beside
from pipeline.media.encoders.description import describe_encoder, timing_for
from pipeline.media.encoders.embedding import Embedder
from pipeline.media.encoders.extractor import Extractor, feature_space
from pipeline.media.encoders.families import MOTION, source_of
from pipeline.media.encoders.loading import load_backbone
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.grouping import in_groups
from pipeline.steps.detection.naming import Namers
from pipeline.steps.labeling.running import shards_at_once
from pipeline.store.features import list_shards, read_features
from pipeline.store.models import require_model
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel
from tests.samples import TINY, make_clip
from tests.tiny_encoders import save_tiny_clip

LEAST_COSINE = 0.995
LEAST_AP = 70
_BRIEF_SECONDS = 0.5


class Material(NamedTuple):
    folder: Path
    encoder: str
    is_rehearsal: bool

    def clip(self) -> Path:
        """Of 360p H.264."""
        seconds, source = 1 if self.is_rehearsal else 10, "testsrc2=size=640x360:rate=30"
        return make_clip(self.folder / "clip.mp4", seconds, "-pix_fmt", "yuv420p", source=source)

    def files(self, for_each_decoder: int) -> Path:
        """Returns a folder with so many videos of 3 minutes for each decoder."""
        folder = self.folder / "videos"
        folder.mkdir()
        video = repeated(self.clip(), 2 if self.is_rehearsal else 18, folder)
        for number in range(1, for_each_decoder * decoders_for(usable_cores(), gpus=1)):
            video.with_stem(f"copy-{number}").hardlink_to(video)
        return folder

    def streams_beside(self, video_seconds: float) -> list[FeatureSpace]:
        """Returns the motion and the layout stream that `refresh` takes for brief actions."""
        flow, layout = plan_beside(_BRIEF_SECONDS, [Node(usable_cores(), gpus=1)], video_seconds)
        return [
            describe_encoder(flow.encoder, timing_for(flow)),
            describe_encoder(save_random_layout(self.folder / "layout"), timing_for(layout)),
        ]

    def extractor(self, precision: str, frame_step: int) -> Extractor:
        backbone = load_backbone(self.encoder)
        space = feature_space(self.encoder, backbone, frame_step)
        return Extractor(backbone, space, precision)

    def videos(self, count: int) -> list[Example]:
        rng, (low, high) = np.random.default_rng(0), (60, 90) if self.is_rehearsal else (778, 2304)
        segments = np.array([[10.0, 40]])
        shapes = [(length, localizing.DIMENSION) for length in rng.integers(low, high, count)]
        return [Example(rng.normal(size=shape).astype("f2"), segments) for shape in shapes]


def mean_seconds(work: Callable[[], object], times: int) -> float:
    """After as many times to warm up."""

    def repeat() -> None:
        for _ in range(times):
            work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    repeat()
    return seconds_of(repeat) / times


def features(material: Material) -> Iterator[Row]:
    clip = material.clip()

    def directions(precision: str) -> np.ndarray:
        with closing(material.extractor(precision, 16)) as extractor:
            return unit_length(extractor.extract(clip).features.astype(np.float32))

    lowest = np.vecdot(directions("auto"), directions("float32")).min()
    yield Row("lowest cosine to float32", f"{lowest:.4f}", f"at least {LEAST_COSINE}")
    if lowest < LEAST_COSINE:
        raise SystemExit("These features are too far from those of float32.")


def bare_rate(material: Material) -> float:
    backbone = load_backbone(material.encoder)
    embedder = Embedder(backbone, "auto")
    shape = embedder.batch_frames, backbone.size, backbone.size, 3
    frames = torch.randint(256, shape, dtype=torch.uint8).to(best_device())
    return len(frames) / mean_seconds(partial(embedder, frames), 10)


def encoder(material: Material) -> Iterator[Row]:
    device, backbone = best_device(), load_backbone(material.encoder)
    vision, size = backbone.vision.to(device), backbone.size
    frames = torch.randn(8 if material.is_rehearsal else 256, 3, size, size, device=device)
    with torch.inference_mode(), computing_in(encoder_dtype(device, "auto"), device):
        theirs = len(frames) / mean_seconds(partial(vision, frames), 10)
    ours = bare_rate(material)
    rates = f"{ours:,.0f} frames/s", f"{theirs:,.0f} by OpenCLIP under autocast"
    yield Row("the bare encoder", *rates, f"{ours / theirs:.2f}x")


def scraping(material: Material) -> Iterator[Row]:
    """The command, in a process of its own, with three videos of 3 minutes for each decoder."""
    folder = material.files(3)
    ways = [(1, "--engine local"), (4, "--engine local")]
    if find_spec("ray"):
        ways.append((1, "--engine ray"))
    if find_spec("PyNvVideoCodec") and not material.is_rehearsal:
        ways.append((4, "--engine local --nvdec"))
    bare = bare_rate(material)
    for number, (frame_step, flags) in enumerate(ways):
        command = [sys.executable, "-m", "actionmine", "scrape", folder, "--json", *flags.split()]
        command += ["--store", material.folder / f"store-{number}", "--encoder", material.encoder]
        started = time.perf_counter()
        result = json.loads(subprocess.check_output([*command, "--frame-step", str(frame_step)]))
        whole, working = time.perf_counter() - started, result["seconds"]
        if result["failed"]:
            raise SystemExit(f"Videos have failed: {result['failed']}")
        yield Row(
            f"the scrape command, 360p H.264, frame step {frame_step}, {flags}",
            f"{result['frames'] / working:,.0f} source frames/s for {working:.0f} s, "
            f"after {whole - working:.0f} s of start-up",
            f"{bare:,.0f} by the bare encoder",
            f"{result['encoded_frames'] / working / bare:.0%} of it",
        )


def streams(material: Material) -> Iterator[Row]:
    """Scrapes CLIP alone, and with the streams that `refresh` gives many brief actions."""
    folder, beside = material.files(2), material.streams_beside(math.inf)
    main = describe_encoder(material.encoder, 1).with_framing("whole")

    def rate(name: str, spaces: list[FeatureSpace], nvdec: bool, videos: Path = folder) -> float:
        Store.open_for(material.folder / name, main).keep_beside_main(spaces)
        result = actionmine.scrape(
            videos, store=material.folder / name, engine="local", nvdec=nvdec
        )
        if result.failed or list(result.also_encoded.values()) != [result.videos] * len(spaces):
            raise SystemExit(f"A stream lacks videos. {result.summary()}")
        return result.frames / result.seconds

    # The libraries load their kernels once, which a long scrape would not notice.
    rate("warm-up", beside, False, material.folder / "clip.mp4")
    for nvdec in (
        [False, True] if find_spec("PyNvVideoCodec") and not material.is_rehearsal else [False]
    ):
        # The streams go first, so that warming up cannot flatter them.
        together, alone = (
            rate(f"together-{nvdec}", beside, nvdec),
            rate(f"alone-{nvdec}", [], nvdec),
        )
        yield Row(
            f"a scrape with {beside[0].encoder} at step {beside[0].frame_step} and layout"
            + (", with NVDEC" if nvdec else ""),
            f"{together:,.0f} source frames/s",
            f"{alone:,.0f} by CLIP alone",
            f"{alone / together - 1:+.0%} of time; the target is at most +10%",
        )


def training(material: Material) -> Iterator[Row]:
    pair = material.videos(2)
    plain = mean_seconds(
        partial(localizing.PlainTrainer(), pair), 2 if material.is_rehearsal else 10
    )
    seconds = mean_seconds(partial(localizing.trainer("auto"), pair), 20)
    yield timed("a training step", seconds, plain, "the plain way")


def labeling(material: Material) -> Iterator[Row]:
    """Labels 16 shards, as one worker of `label` takes them."""
    videos = material.videos(2 if material.is_rehearsal else 32)
    folder, at_once = material.folder / "store", shards_at_once(Workers(1, 1, 1, usable_cores()))
    store, card = localizing.stored([videos] * 16, localizing.new_model(), folder)
    card, model = localizing.with_default_recipe(card), localizing.new_model().to(best_device())
    plain = mean_seconds(partial(localizing.label_plainly, model.eval(), videos[:8]), 1)
    plain /= len(videos[:8])
    label, shards = localizing.labeler(store, card, "auto"), range(len(list_shards(store)))
    seconds = mean_seconds(partial(on_threads, label, shards, at_once), 1)
    yield timed("default labeling, a video", seconds / (16 * len(videos)), plain, "one plain pass")

    vectors = np.random.default_rng(0).normal(size=(20, localizing.DIMENSION))
    namers = Namers([f"class {number}" for number in range(20)], Classifier(vectors))
    stored = list(read_features(store, list_shards(store)[0]))
    settings = DetectionSettings()
    finder = Finder(store.space.grid, StoredModel(store, card), None, namers, settings, "auto")

    def as_the_gate_does() -> None:
        for group in in_groups(stored):
            scans = finder.detector.scan(group)
            finder.detector.proposals(group, scans)
            finder.named(group, [scan.in_seconds() for scan in scans])

    seconds = mean_seconds(as_the_gate_does, 1) / len(stored)
    yield timed("the gate's proposals and names, a video", seconds, plain, "one plain pass")


def timeline(material: Material) -> Iterator[Row]:
    """Trains the networks of a motion stream, on 8 videos with a label every 4 seconds."""
    flow = describe_encoder(MOTION, timing_for(plan_beside(_BRIEF_SECONDS, [], 0)[0]))
    rng, seconds = np.random.default_rng(0), 20 if material.is_rehearsal else 180
    segments = np.arange(0.0, seconds, 4)[:, None] + [1, 3]
    labels = Proposals(segments, np.ones(len(segments)), np.arange(len(segments)) % 5)
    videos = [VideoLabels(labels, seconds)] * 8
    shape = flow.grid.num_snippets(round(seconds * flow.fps)), flow.dimension
    stored = [rng.random(shape).astype("f2") for _ in videos]
    scheme = scheme_for(videos, 5, flow.stride / flow.fps)

    def step_seconds(device: torch.device, steps: int) -> float:
        fitting = Fitting(scheme, videos, {"motion": source_of(flow)}, lambda _: stored, steps)
        ends: list[float] = []
        with on_cores(plan_training([Node(usable_cores(), gpus=1)], 1).threads):
            fitting.run(device, lambda: ends.append(time.perf_counter()))
        # The second half of the last network's steps is past all warming up.
        return float(np.diff(ends[-steps // 2 :]).mean())

    on_the_cpu = step_seconds(torch.device("cpu"), 4 if material.is_rehearsal else 40)
    ours = step_seconds(best_device(), 4 if material.is_rehearsal else 400)
    yield timed("a step of a timeline's network", ours, on_the_cpu, "on up to 4 cores")


def refresh(material: Material, engine: str = "local") -> Iterator[Row]:
    """Learns from all three streams, and in stage 2 from unlabeled clips too."""
    videos, annotations = write_plain_task(material.folder / "clips")
    location, main = material.folder / "store", describe_encoder(material.encoder, 4)
    store = Store.open_for(location, main.with_framing("whole"))
    store = store.keep_beside_main(material.streams_beside(0))
    result = actionmine.refresh(
        store=location, videos=videos, annotations=annotations, steps=200, engine=engine
    )
    lowest = min(min(own.average, own.named.average) for own in result.scores.values())
    hits = min(own.hits.segment_f1 for own in result.scores.values())
    yield Row(
        f"refresh from videos to a model, --engine {engine}",
        f"{result.seconds:.0f} s",
        f"lowest AP of {len(result.scores)} models {lowest:.1f}, and segment F1 {hits:.1f}",
        f"at least {LEAST_AP}",
    )
    if min(lowest, hits) < LEAST_AP:
        raise SystemExit("This task is easy, so a path is broken.")
    last = StoredModel(store, require_model(store, result.rounds[-1].train.model)).timeline
    if not (last and last.card.pool_videos and len(last.card.other_streams) == 2):
        raise SystemExit("The last timeline has not learned from the pool and from all streams.")


def refresh_on_ray(material: Material) -> Iterator[Row]:
    if find_spec("ray"):
        yield from refresh(material, "ray")


def timed(work: str, seconds: float, baseline: float, what: str) -> Row:
    times = f"{1000 * seconds:.1f} ms", f"{1000 * baseline:.1f} {what}"
    return Row(work, *times, f"{baseline / seconds:.1f}x")


# With each one's time limit in seconds.
PARTS = {
    features: 40,
    encoder: 40,
    scraping: 230,
    streams: 200,
    training: 40,
    labeling: 50,
    timeline: 40,
    refresh: 120,
    refresh_on_ray: 300,
}


def run_part(part: Callable[[Material], Iterator[Row]], is_rehearsal: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as patches:
        if is_rehearsal:
            patches.enter_context(fast_paths_on_the_cpu())
            patches.enter_context(patch.object(localizing, "SHAPE", TINY))
            patches.enter_context(patch.object(Replayed, "_record", lambda _, work: work))
        save_encoder = save_tiny_clip if is_rehearsal else save_random_vit
        for row in part(Material(Path(scratch), save_encoder(Path(scratch, "vit")), is_rehearsal)):
            print(*filter(None, row), sep=" | ", flush=True)


def main() -> None:
    by_name = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=by_name, default=list(by_name))
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    if not (options.rehearse or torch.cuda.is_available()):
        parser.error("torch finds no GPU. --rehearse runs the same code on the CPU.")
    if len(options.parts) == 1:
        run_part(by_name[options.parts[0]], options.rehearse)
        return
    print(describe_machine(), flush=True)
    failed = []
    for name in options.parts:
        command = [sys.executable, "-m", "benchmarks.gpu", "--parts", name]
        try:
            subprocess.run(
                command + ["--rehearse"] * options.rehearse,
                check=True,
                timeout=None if options.rehearse else PARTS[by_name[name]],
            )
        except subprocess.SubprocessError as error:
            print(f"{name} | {error}", flush=True)
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
