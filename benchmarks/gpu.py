"""What a GPU does with and without `--precision fast`. It needs neither Ray nor data.

Usage: python -m benchmarks.gpu [--parts PART...] [--rehearse]

Each part runs in a process of its own with a time limit, so that the whole ends within 8 minutes,
and prints its rows as it goes. --rehearse runs the same code at a tiny size on a CPU.
"""

import argparse
import os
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
from benchmarks.speed.material import fast_paths_on_the_cpu, save_random_vit
from benchmarks.speed.timing import Row, seconds_of
from localizer.classes.naming import unit_length
from localizer.learning.batches import Example
from localizer.learning.replay import Replayed
from localizer.model.frozen import freeze
from pipeline.demo.clips import write_clips
from pipeline.encoders.embedding import Embedder
from pipeline.encoders.extractor import Extractor, feature_space
from pipeline.encoders.loading import load_backbone
from pipeline.workers.devices import best_device, computing_in, encoder_dtype, localizer_dtype
from pipeline.workers.resources import decoders_for
from tests.samples import TINY, make_clip
from tests.tiny_encoders import save_tiny_clip

PRECISIONS = ("auto", "fast")
LEAST_COSINE = 0.995


class Material(NamedTuple):
    folder: Path
    encoder: str
    is_rehearsal: bool

    def clip(self) -> Path:
        """Of 360p H.264."""
        seconds, source = 1 if self.is_rehearsal else 10, "testsrc2=size=640x360:rate=30"
        return make_clip(self.folder / "clip.mp4", seconds, "-pix_fmt", "yuv420p", source=source)

    def extractor(self, precision: str, frame_step: int, nvdec: bool = False) -> Extractor:
        backbone = load_backbone(self.encoder)
        space = feature_space(self.encoder, backbone, frame_step)
        return Extractor(backbone, space, precision, nvdec=nvdec)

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

    exact = directions("float32")
    for precision in PRECISIONS:
        lowest = np.vecdot(directions(precision), exact).min()
        name = f"lowest cosine to float32, {precision}"
        yield Row(name, f"{lowest:.4f}", f"at least {LEAST_COSINE}")
        if lowest < LEAST_COSINE:
            raise SystemExit("These features are too far from those of float32.")


def bare_rate(embedder: Embedder, size: int) -> float:
    shape = embedder.batch_frames, size, size, 3
    frames = torch.randint(256, shape, dtype=torch.uint8).to(best_device())
    return len(frames) / mean_seconds(partial(embedder, frames), 10)


def encoder(material: Material) -> Iterator[Row]:
    device, backbone = best_device(), load_backbone(material.encoder)
    vision, size = backbone.vision.to(device), backbone.size
    frames = torch.randn(8 if material.is_rehearsal else 256, 3, size, size, device=device)
    with torch.inference_mode(), computing_in(encoder_dtype(device, "auto"), device):
        theirs = len(frames) / mean_seconds(partial(vision, frames), 10)

    def row(name: str, embedder: Embedder) -> Row:
        ours = bare_rate(embedder, size)
        rates = f"{ours:,.0f} frames/s", f"{theirs:,.0f} by OpenCLIP under autocast"
        return Row(f"the bare encoder, {name}", *rates, f"{ours / theirs:.2f}x")

    for precision in PRECISIONS:
        embedder = Embedder(load_backbone(material.encoder), precision)
        yield row(precision, embedder)
    embedder.compile()
    yield row("fast, compiled", embedder)


def scraping(material: Material) -> Iterator[Row]:
    (material.folder / "long").mkdir()
    video = repeated(
        clip := material.clip(), 2 if material.is_rehearsal else 18, material.folder / "long"
    )
    decoders = decoders_for(os.cpu_count(), gpus=1)
    ways = [(precision, False) for precision in PRECISIONS]
    if find_spec("PyNvVideoCodec") and not material.is_rehearsal:
        ways.append(("fast", True))
    for precision, nvdec in ways:
        for frame_step in (1, 4):
            with closing(material.extractor(precision, frame_step, nvdec)) as extractor:
                bare = bare_rate(extractor.embedder, load_backbone(material.encoder).size)
                on_threads(extractor.extract, [clip] * decoders, decoders)
                started = time.perf_counter()
                done = on_threads(extractor.extract, [video] * decoders, decoders)
                seconds = time.perf_counter() - started
            if done[0].message:
                raise SystemExit(done[0].message)
            share = sum(one.encoded_frames for one in done) / seconds / bare
            yield Row(
                f"scrape, 360p H.264, frame step {frame_step}, {precision}" + ", NVDEC" * nvdec,
                f"{sum(one.num_frames for one in done) / seconds:,.0f} source frames/s",
                f"{bare:,.0f} by the bare encoder",
                f"{share:.0%} of it",
            )


def training(material: Material) -> Iterator[Row]:
    pair = material.videos(2)
    plain = mean_seconds(
        partial(localizing.PlainTrainer(), pair), 2 if material.is_rehearsal else 10
    )
    for precision in PRECISIONS:
        seconds = mean_seconds(partial(localizing.trainer(precision), pair), 20)
        yield timed(f"a training step, {precision}", seconds, plain, "the plain way")


def labeling(material: Material) -> Iterator[Row]:
    device, videos = best_device(), material.videos(4 if material.is_rehearsal else 64)
    store, card = localizing.stored([videos], localizing.new_model(), material.folder / "store")
    model = localizing.new_model().eval().to(device)
    plain = mean_seconds(partial(localizing.label_plainly, model, videos[:8]), 1) / len(videos[:8])
    for precision in PRECISIONS:
        label = localizing.labeler(store, localizing.with_default_recipe(card), precision)
        seconds = mean_seconds(partial(label, 0), 1) / len(videos)
        yield timed(f"default labeling, a video, {precision}", seconds, plain, "one plain pass")

    batch = torch.randn(8, len(videos[0].features), localizing.DIMENSION, device=device)
    valid, dtype = torch.ones_like(batch[..., 0], dtype=bool), localizer_dtype(device, "auto", 512)
    models = [freeze(localizing.new_model().to(device), dtype, way) for way in (True, False)]
    with torch.inference_mode(), computing_in(dtype, device):
        winograd, direct = (mean_seconds(partial(one, batch, valid), 5) for one in models)
    yield timed("a forward pass with Winograd's convolution", winograd, direct, "without")


def refresh(material: Material) -> Iterator[Row]:
    (material.folder / "clips").mkdir()
    counts = {"training": 3, "validation": 1, None: 2}
    videos, annotations = write_clips(material.folder / "clips", counts)
    for precision in PRECISIONS:
        result = actionmine.refresh(
            store=material.folder / precision,
            videos=videos,
            annotations=annotations,
            encoder=material.encoder,
            frame_step=4,
            steps=4 if material.is_rehearsal else 200,
            threshold=0,
            engine="local",
            precision=precision,
        )
        score = f"AP {result.scores[result.current].average:.1f}"
        yield Row(f"refresh from videos to a model, {precision}", f"{result.seconds:.0f} s", score)


def timed(work: str, seconds: float, baseline: float, what: str) -> Row:
    times = f"{1000 * seconds:.1f} ms", f"{1000 * baseline:.1f} {what}"
    return Row(work, *times, f"{baseline / seconds:.1f}x")


# With each one's time limit in seconds.
PARTS = {features: 50, encoder: 90, scraping: 130, training: 50, labeling: 60, refresh: 80}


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
