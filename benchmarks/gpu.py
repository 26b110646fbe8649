"""A GPU worker's extraction against the bare encoder. It needs neither Ray nor data.

Usage: python -m benchmarks.gpu [VIDEOS] [--encoder NAME] [--frame-step K] [--nvdec]

VIDEOS is a folder. Without it a clip is generated. Without a GPU the same code runs on the CPU.
"""

import argparse
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import torch

from benchmarks.measuring import describe_machine
from benchmarks.speed.feeding import on_threads
from benchmarks.speed.material import save_random_vit
from benchmarks.speed.timing import median_seconds
from pipeline.encoders.backbone import Backbone
from pipeline.encoders.blocks import with_fast_blocks
from pipeline.encoders.embedding import Embedder
from pipeline.encoders.extractor import Extractor, feature_space
from pipeline.encoders.loading import load_backbone
from pipeline.workers.devices import best_device, computing_in, encoder_dtype
from pipeline.workers.resources import decoders_for
from tests.samples import make_clip

_VIDEOS_A_DECODER = 3


@torch.inference_mode()
def bare_rate(backbone: Backbone, batch_frames: int) -> float:
    """Frames a second, for normalized frames that are already on the device."""
    device = best_device()
    dtype = encoder_dtype(device, "auto")
    vision = with_fast_blocks(backbone.vision, dtype)
    frames = torch.randn(batch_frames, backbone.size, backbone.size, 3, device=device)

    def five_batches() -> None:
        with computing_in(dtype, device):
            torch.stack([vision(frames.movedim(-1, 1)) for _ in range(5)]).cpu()

    return 5 * batch_frames / median_seconds(five_batches, rounds=3)[0]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("videos", nargs="?", type=Path)
    parser.add_argument("--encoder", help="default: ViT-B/16 with random weights")
    parser.add_argument("--frame-step", type=int, default=1)
    parser.add_argument("--nvdec", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        name = options.encoder or save_random_vit(Path(scratch, "vit"))
        backbone = load_backbone(name)
        if options.videos:
            videos = sorted(options.videos.iterdir())
        else:
            source = "testsrc2=size=426x240:rate=30"
            videos = [make_clip(Path(scratch, "clip.mp4"), 120, source=source)]
        space = feature_space(name, backbone, options.frame_step)
        extract = Extractor(backbone, space, "auto", nvdec=options.nvdec).extract
        bare = bare_rate(backbone, Embedder(backbone, "auto").batch_frames)
        decoders = decoders_for(os.cpu_count(), int(torch.cuda.is_available()))
        extract(videos[0])
        started = time.perf_counter()
        done = on_threads(
            extract, list(islice(cycle(videos), _VIDEOS_A_DECODER * decoders)), decoders
        )
        rate = sum(video.encoded_frames for video in done) / (time.perf_counter() - started)
    print(describe_machine())
    print(
        f"{decoders} decoders: {rate:,.0f} frames/s, {rate / bare:.0%} of the encoder's {bare:,.0f}"
    )


if __name__ == "__main__":
    main()
