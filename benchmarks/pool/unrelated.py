"""Counts hits and pseudo-labels in footage that has none of a model's actions."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

import actionmine
from benchmarks.pool.gap import MOSTLY_UNRELATED, self_train
from benchmarks.pool.precision import judge
from benchmarks.pool.tasks import Figures, Task
from benchmarks.real_footage import write_filtered
from pipeline.annotations.dataset import AGNOSTIC_LABEL
from pipeline.annotations.reading import read_annotations
from pipeline.messages.formatting import format_table
from pipeline.store.features import Attempt, list_shards, read_features
from pipeline.store.labels import require_label_set, stream_labels
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store
from pipeline.store.writer import ShardWriter
from tests.samples import make_clip

# The second is how a model behaves that does not know its footage.
GUARDS = {"default": None, "--no-open-set": False}
_BLANK_COLOURS = ("gray", "black", "white")
_NEW_CAMERA = (
    "crop=0.85*iw:0.85*ih:0.15*iw:0.1*ih,rotate=0.1,hue=h=30:s=0.7,eq=brightness=0.08,scale=320:240"
)


def train_on_reels(reels: Task) -> dict[str, Figures]:
    """Charades has only CLIP at a frame a second, so this model reads nothing else."""
    store = reels.full_store
    actionmine.refresh(
        store=store,
        videos=[reels.folder / "videos"],
        annotations=reels.annotations,
        frame_step=30,
        extra_streams="off",
        engine="local",
    )
    videos = read_annotations(reels.annotations).subset("validation")
    videos |= read_annotations(reels.folder / "unlabeled_truth.json").videos

    def measure(named: bool) -> Figures:
        truth = videos if named else {v: own.all_named(AGNOSTIC_LABEL) for v, own in videos.items()}
        return {
            name: judge(_hits(store, list(truth), open_set, named), truth, store)
            for name, open_set in GUARDS.items()
        }

    return {
        f"reels: actions in unseen videos, {kind}": reels.kept(
            "all labels", f"recall {kind}", partial(measure, named)
        )
        for kind, named in [("with their names", True), ("without names", False)]
    }


def on_strange_footage(task: Task, run: str) -> Figures:
    """Charades shows people at home. Every other video was kept from the choice of settings."""

    def measure() -> Figures:
        store = task.store_for(f"{run}, Charades", like=task.place(run) / "store")
        files = sorted((task.data / "charades" / "features").glob("*.npy"))[1::2]
        # These features have unit length, so they are scaled to that of the store's own.
        opened = Store.open(store)
        own = np.concatenate(
            [one.features for one in read_features(opened, list_shards(opened)[0])]
        )
        length = np.float16(np.linalg.norm(own.astype(float), axis=1).mean())
        videos = {f"charades-{file.stem}": length * np.load(file) for file in files}
        with ShardWriter(opened) as writer:
            for video, features in videos.items():
                row = Attempt(video, f"/{video}.mp4", features, duration_seconds=len(features))
                writer.add(row.to_table(features.shape[1]))
        blanks = task.work / task.name / "blank"
        shutil.rmtree(blanks, ignore_errors=True)
        blanks.mkdir()
        for colour in _BLANK_COLOURS:
            make_clip(blanks / f"{colour}.mp4", 20, source=f"color={colour}:size=320x240:rate=25")
        minutes = sum(map(len, videos.values())) / 60
        return {
            "Charades": _count(store, list(videos), minutes)
            | {"pseudo-labels": _pseudo_labels(store, set(videos))},
            "blank": _count(store, [blanks], 1),
        }

    return task.kept(run, "strange footage", measure)


def with_unrelated_pool(task: Task, other: Task, seeds: list[int]) -> list[Figures]:
    """Adds nine videos of the other set for each one of the pool, and self-trains again."""
    files = sorted((other.folder / "videos").iterdir())
    files = files[: 9 * (len(task.training) - task.num_labeled)]

    def measure(seed: int) -> Figures:
        mixed = task.store_for("mixed")
        actionmine.scrape(files, store=mixed, engine="local")
        run = f"draw {seed}, mixed"
        store = task.store_for(run, like=task.place(f"draw {seed}") / "store")
        for folder in ("features", "streams"):
            shutil.copytree(mixed / folder, store / folder, dirs_exist_ok=True)
        result, ids = self_train(task, run, store, seed), [file.stem for file in files]
        stored = Ledger.read(Store.open(store)).stored
        counts = _count(store, ids, sum(stored[video].duration_seconds for video in ids) / 60)
        counts["pseudo-labels"] = _pseudo_labels(store, set(ids))
        return {MOSTLY_UNRELATED: task.score(store, result.current), other.name: counts}

    return [task.kept(f"draw {s}", "mixed", lambda s=s: measure(s)) for s in seeds]


def with_new_camera(task: Task, run: str) -> Figures:
    """Moves, turns and tints the picture of two test videos."""

    def measure() -> Figures:
        store, moved = task.place(run) / "store", task.work / task.name / "new camera"
        moved.mkdir(exist_ok=True)
        videos, stored = task.test[1::7], Ledger.read(Store.open(store)).stored
        for video in videos:
            write_filtered(Path(stored[video].source), _NEW_CAMERA, moved / f"{video}.mp4")
        truth = read_annotations(task.annotations).videos
        return {
            name: judge(_hits(store, [moved], open_set), {v: truth[v] for v in videos}, store)
            for name, open_set in GUARDS.items()
        }

    return task.kept(run, "new camera", measure)


def from_elsewhere(task: Task, run: str) -> Figures:
    """Counts the unlabeled videos of the same activity that get a hit."""

    def measure() -> Figures:
        store, videos = task.place(run) / "store", task.from_elsewhere
        found = {name: _hits(store, videos, open_set) for name, open_set in GUARDS.items()}
        return {
            name: {"right": len({hit.video for hit in hits}), "actions": len(videos)}
            for name, hits in found.items()
        }

    return task.kept(run, "hits elsewhere", measure)


def _hits(store: Path, videos: list, open_set: bool | None, named: bool = True) -> list:
    return actionmine.detect(videos, store=store, named=named, open_set=open_set).hits


def _count(store: Path, videos: list, minutes: float) -> Figures:
    hits = {name: len(_hits(store, videos, open_set)) for name, open_set in GUARDS.items()}
    return hits | {"minutes": minutes}


def _pseudo_labels(location: Path, videos: set[str]) -> int:
    name, store = actionmine.label(store=location, model="current").name, Store.open(location)
    labels = require_label_set(store, name)
    found = stream_labels(store, Ledger.read(store), labels.folder, labels.shards, labels.threshold)
    return sum(len(own) for video, own in found if video in videos)


def describe(false_hits: dict[str, Figures], recalls: dict[str, Figures]) -> str:
    columns = [*GUARDS, "pseudo-labels"]
    rows = [
        [name, f"{own['minutes']:.0f}", *(str(own.get(column, "")) for column in columns)]
        for name, own in false_hits.items()
    ]
    kept = [
        [name, *(f"{own[guard]['right']} of {own[guard]['actions']}" for guard in GUARDS)]
        for name, own in recalls.items()
    ]
    first = format_table(["false hits", "minutes", *columns], rows)
    return f"{first}\n\n{format_table(['still found', *GUARDS], kept)}"
