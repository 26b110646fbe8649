"""`label`: pseudo-label the shards that a model has not seen, and record the set."""

import time

from pipeline.errors import ActionmineError
from pipeline.operations.arguments import Count, Location, Precision, Threshold
from pipeline.operations.session import Result, operation, session
from pipeline.reporting import counted
from pipeline.stages.resources import plan_inference
from pipeline.store import labels
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard, check_new_name, read_weights, require_model
from pipeline.store.store import Store
from pipeline.training.presets import find_preset


class LabelResult(Result):
    name: str
    model: str
    threshold: float
    new_shards: int
    videos: int
    videos_without_labels: int
    pseudo_labels: int
    seconds: float

    def summary(self) -> str:
        work = "Nothing to label."
        if self.new_shards:
            work = f"Labeled {counted(self.new_shards, 'shard')} in {self.seconds:.0f} s."
        return (
            f"{work} The set {self.name} has {counted(self.pseudo_labels, 'pseudo-label')} at "
            f"threshold {self.threshold:g} for {counted(self.videos, 'video')}, "
            f"{self.videos_without_labels:,} of them with none."
        )


@operation
def label(
    *,
    store: Location,
    model: str,
    threshold: Threshold | None = None,
    name: str | None = None,
    workers: Count | None = None,
    precision: Precision = "auto",
) -> LabelResult:
    """Write a model's pseudo-labels for the store's videos.

    Args:
        store: A folder or an s3:// prefix.
        model: A model's name, or current.
        threshold: The lowest score of a pseudo-label. Changing it relabels nothing.
            Default: that of the model's preset.
        name: The label set's name. Default: the model's.
        workers: Labeling processes. Default: one a GPU, or enough for all cores.
        precision: auto uses bfloat16 where the hardware has it.
    """
    started = time.perf_counter()
    opened = Store.open(store)
    card = require_model(opened, model)
    name = name or card.name
    check_new_name(name)
    before = labels.find_label_set(opened, name)
    if before and before.model != card.name:
        raise ActionmineError(f"The label set {name!r} is {before.model}'s. Choose another --name.")
    if threshold is None:
        threshold = find_preset(card.preset).threshold
    ledger = Ledger.read(opened)
    shards = list(ledger.by_shard(ledger.stored))
    folder = labels.label_folder(card)
    missing = sorted(set(shards) - labels.labeled_shards(opened, folder))
    if missing:
        _label(opened, card, missing, precision, workers)

    counts = [count for _, count in labels.count_labels(opened, ledger, folder, shards, threshold)]
    label_set = labels.LabelSet(
        name=name,
        model=card.name,
        folder=folder,
        threshold=threshold,
        shards=shards,
        videos=len(counts),
        videos_without_labels=counts.count(0),
        pseudo_labels=sum(counts),
    )
    if label_set != before:
        labels.put_label_set(opened, label_set)
    return LabelResult(
        **label_set.model_dump(exclude={"folder", "shards"}),
        new_shards=len(missing),
        seconds=time.perf_counter() - started,
    )


def _label(
    store: Store, card: ModelCard, shards: list[str], precision: str, requested: int | None
) -> None:
    reporter, cluster = session()
    # Damaged weights are found here, before Ray starts.
    read_weights(store, card)
    workers = plan_inference(cluster.nodes(), requested, len(shards))
    with cluster.running():
        from pipeline.stages.label import label_shards

        reporter.say(f"Labeling {counted(len(shards), 'shard')} with {workers.describe()}.")
        with reporter.progress("label", len(shards), "shards") as set_progress:
            for done, _ in enumerate(label_shards(store, card, shards, precision, workers), 1):
                set_progress(done, "")
