"""Stores with chosen pseudo-labels and model cards, made without training."""

import io

import numpy as np
from PIL import Image

from localizer.learning.recipe import Recipe
from localizer.segments import Proposals
from pipeline.store import labels, models
from pipeline.store.features import Attempt, Thumbnail
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store
from tests.samples import SPACE, add_random_model, add_shard, failed, synthetic_video

PROPOSALS = {
    "sure": [(1, 3, 0.9), (5.5, 7, 0.8), (8, 9, 0.1)],
    "fair": [(2, 4, 0.7), (6, 9, 0.6)],
    # As float32, this score is a little under the threshold of 0.45.
    "narrow": [(3, 4, 0.45), (0, 1, 0.2)],
    "weak": [(3, 4, 0.3)],
    "blank": [],
    "trained": [(1, 3, 0.99)],
    "held": [(1, 3, 0.75), (7, 8, 0.5), (4, 6, 0.25)],
}
TRUTH = {
    "trained": {"subset": "training", "annotations": [{"label": "dive", "segment": [5, 6]}]},
    "v_held": {
        "subset": "validation",
        "annotations": [{"label": "dive", "segment": [1, 3]}, {"label": "jump", "segment": [4, 6]}],
    },
}


def video(name, source="", seconds=10.0, thumbnails=None):
    if thumbnails is None:
        Image.new("RGB", (96, 96), "teal").save(jpeg := io.BytesIO(), "JPEG")
        thumbnails = [Thumbnail(at, jpeg.getvalue()) for at in (0, seconds / 2)]
    return Attempt(name, source, synthetic_video(0)[0], thumbnails, duration_seconds=seconds)


def add_label_set(store, card, proposals, threshold=0.45):
    ledger, folder = Ledger.read(store), labels.label_folder(card)
    shards = ledger.by_shard(proposals)
    for shard, ids in shards.items():
        rows = {name: np.reshape(proposals[name], (-1, 3)) for name in sorted(ids)}
        found = {name: Proposals(row[:, :2], row[:, 2]) for name, row in rows.items()}
        labels.write_labels(store, folder, shard, found)
    counts = [len(f) for _, f in labels.stream_labels(store, ledger, folder, shards, threshold)]
    label_set = labels.LabelSet(
        name=card.name,
        model=card.name,
        folder=folder,
        threshold=threshold,
        shards=list(shards),
        videos=len(counts),
        videos_without_labels=counts.count(0),
        pseudo_labels=sum(counts),
    )
    labels.put_label_set(store, label_set)
    return label_set


def training_run(parent=None, annotated=tuple(TRUTH), steps=20):
    source = parent and models.PseudoLabelSource(label_set=parent, model=parent, threshold=0.45)
    return models.TrainingRun(
        fingerprint="",
        recipe=Recipe(learning_rate=1, warmup_epochs=0, main_epochs=1, batch_size=1, min_steps=1),
        seed=0,
        parent=parent,
        subset="training",
        base_classes=None,
        annotated_videos=list(annotated),
        pseudo_labels=source,
        labeled_videos=1,
        pseudo_labeled_videos=3 if parent else 0,
        shards=[],
        workers=1,
        steps=steps,
        teacher_decay=0.9,
        losses=[(step, 1 / step) for step in range(1, steps + 1)],
    )


def add_trained_model(store, name, run, average=None, holdout="key"):
    card = add_random_model(store, name).model_copy(update={"training": run})
    store.put_record(f"models/{name}.json", card)
    if average:
        ap = {"0.3": average + 5, "0.7": average - 5}
        score = models.HoldoutScore(subset="validation", videos=9, ap=ap, average=average)
        samples = models.BootstrapSamples(averages=(average * np.linspace(0.5, 1.5, 41)).tolist())
        models.add_score(store, card, holdout, score, samples)
    return card


def refreshed_store(location):
    """As `refresh` leaves it: `first` has labeled the videos, and `second` is current."""
    store = Store.open_for(location, SPACE)
    videos = [video(name, f"https://example.invalid/{name}.mp4") for name in PROPOSALS]
    add_shard(store, *videos[:3], failed("weak", "network"), failed("lost", "network"))
    add_shard(store, *videos[3:], failed("lost", "gone"), failed("other", "gone"))
    add_label_set(store, add_trained_model(store, "first", training_run(), 40), PROPOSALS)
    add_trained_model(store, "second", training_run("first"), 50)
    models.change_pointer(store, lambda _: models.Pointer(model="second"))
    return store
