"""Keeps each model's label shards, which mirror the feature shards, and the label sets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from localizer.segments import Proposals
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.schema.records import Record
from pipeline.store.ledger import Ledger
from pipeline.store.models import CURRENT, ModelCard, current_model
from pipeline.store.storage import checked_name
from pipeline.store.store import DamagedFile, MissingShard, Store, read_each

_SETS = "label-sets"
_FOLDER = "labels"
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "start_seconds": pa.list_(pa.float32()),
        "end_seconds": pa.list_(pa.float32()),
        "score": pa.list_(pa.float32()),
    }
)


class LabelSet(Record):
    """Records which of a model's proposals count as pseudo-labels: a threshold and a list of
    shards."""

    name: str
    model: str
    folder: str
    """The folder of its label shards."""
    threshold: float
    shards: list[str]
    videos: int
    videos_without_labels: int
    unfamiliar_videos: int = 0
    """So many of those are unlike any labeled action, and have no row in the label shards."""
    pseudo_labels: int


def label_folder(model: ModelCard) -> str:
    return f"{_FOLDER}/{checked_name(model.name)}.{model.weights_digest}"


def labeled_shards(store: Store, folder: str) -> set[str]:
    return set(store.names(folder, ".parquet"))


def labeled_shards_by_folder(store: Store) -> dict[str, set[str]]:
    found = defaultdict(set)
    for name in store.names(_FOLDER, ".parquet"):
        model, _, shard = name.partition("/")
        found[f"{_FOLDER}/{model}"].add(shard)
    return dict(found)


def label_key(folder: str, shard: str) -> str:
    return f"{folder}/{shard}.parquet"


def write_labels(store: Store, folder: str, shard: str, videos: Mapping[str, Proposals]) -> None:
    columns = [
        list(videos),
        [found.segments[:, 0].astype(np.float32) for found in videos.values()],
        [found.segments[:, 1].astype(np.float32) for found in videos.values()],
        [found.scores.astype(np.float32) for found in videos.values()],
    ]
    store.put_table(label_key(folder, shard), pa.table(columns, schema=_SCHEMA))


def read_labels(store: Store, folder: str, shard: str, threshold: float) -> dict[str, Proposals]:
    """Returns each video's proposals that reach the threshold, in seconds."""
    key = label_key(folder, shard)
    try:
        table = store.read_table(key, _SCHEMA.names)
    except (DamagedFile, MissingShard) as error:
        remedy = "`actionmine label` or `refresh` writes it again"
        if isinstance(error, DamagedFile) and store.claim:
            store.set_aside(key)
        elif isinstance(error, DamagedFile):
            remedy = f"After {store.repair_command(key)}, {remedy}"
        raise ActionmineError(
            f"The label shard {store.storage.location}/{key} is damaged or missing. {remedy}."
        ) from error
    videos = {}
    for video, *columns in zip(*table.columns, strict=True):
        starts, ends, scores = (column.values.to_numpy() for column in columns)
        videos[video.as_py()] = Proposals(np.stack([starts, ends], 1), scores)[scores >= threshold]
    return videos


def stream_labels(
    store: Store, ledger: Ledger, folder: str, shards: list[str], threshold: float
) -> Iterator[tuple[str, Proposals]]:
    """Yields each familiar video of these shards once, with its pseudo-labels."""

    def read(shard: str) -> list[tuple[str, Proposals]]:
        return [
            (video, found)
            for video, found in read_labels(store, folder, shard, threshold).items()
            if video in ledger.stored and ledger.stored[video].shard == shard
        ]

    for videos in read_each(read, sorted(set(shards).intersection(ledger.shards))):
        yield from videos


def list_label_sets(store: Store) -> list[str]:
    return store.names(_SETS, ".json")


def find_label_set(store: Store, name: str) -> LabelSet | None:
    return store.read_record(label_set_key(name), LabelSet)


def readable_label_set(store: Store, name: str) -> LabelSet | None:
    return store.readable_record(label_set_key(name), LabelSet)


def require_label_set(store: Store, name: str) -> LabelSet:
    """Returns the label set of this name. `current` stands for the current model's."""
    label_set = find_label_set(store, (current_model(store) or name) if name == CURRENT else name)
    if label_set is None:
        known = some_of(list_label_sets(store), 10) or "none; `actionmine label` makes one"
        raise ActionmineError(f"The store has no label set {name!r}. Its label sets: {known}.")
    return label_set


def put_label_set(store: Store, label_set: LabelSet) -> None:
    store.put_record(label_set_key(label_set.name), label_set)


def label_set_key(name: str) -> str:
    return f"{_SETS}/{checked_name(name)}.json"
