"""How alike re-encoded copies are to their originals, and how alike different videos are."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import actionmine
from localizer.copies import SAME_VIDEO, sketch_of
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store

_REENCODINGS = {
    "compressed": ["-crf", "32"],
    "halved": ["-vf", "scale=iw/2:-2", "-crf", "28"],
    "15fps": ["-r", "15", "-vf", "eq=brightness=0.05"],
    "late": ["-ss", "0.1"],
}


def sketches_in(location: Path) -> dict[str, np.ndarray]:
    store = Store.open(location)
    ledger = Ledger.read(store)
    return {v.id: sketch_of(v.features) for v in ledger.stream_features(store, ledger.stored)}


def describe_strangers(name: str, sketches: list[np.ndarray]) -> str:
    likeness = (np.stack(sketches) @ np.stack(sketches).T)[np.triu_indices(len(sketches), 1)]
    return f"{name}: {len(likeness):,} pairs of different videos, at most {likeness.max():.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a folder of MP4 files")
    parser.add_argument("--features", type=Path, nargs="*", default=[], help="folders of .npy")
    parser.add_argument("--encoder", default="timm:resnet18.a1_in1k")
    parser.add_argument("--frame-step", type=int, default=8)
    parser.add_argument("--count", type=int, default=6)
    options = parser.parse_args()
    originals = sorted(options.videos.glob("*.mp4"))[: options.count]
    with tempfile.TemporaryDirectory() as scratch:
        for path in originals:
            for kind, flags in _REENCODINGS.items():
                copy = Path(scratch, f"{path.stem}-{kind}.mp4")
                subprocess.run(["ffmpeg", "-v", "error", "-i", path, *flags, copy], check=True)
        store, sources = Path(scratch, "store"), [*originals, *Path(scratch).glob("*.mp4")]
        actionmine.scrape(
            sources, store=store, encoder=options.encoder, frame_step=options.frame_step
        )
        sketches = sketches_in(store)
    print(f"Copies count from a likeness of {SAME_VIDEO}.")
    for kind in _REENCODINGS:
        found = [sketches[path.stem] @ sketches[f"{path.stem}-{kind}"] for path in originals]
        print(f"{kind}: {min(found):.2f} to {max(found):.2f}")
    print(describe_strangers("originals", [sketches[path.stem] for path in originals]))
    for folder in options.features:
        arrays = (np.load(path) for path in sorted(folder.glob("*.npy")))
        print(describe_strangers(str(folder), list(map(sketch_of, arrays))))


if __name__ == "__main__":
    main()
