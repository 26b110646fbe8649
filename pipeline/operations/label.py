"""`label`: pseudo-label the shards that a model has not seen, and record the set."""

import time
from collections import Counter

from pipeline.errors import ActionmineError, some_of
from pipeline.formatting import counted
from pipeline.operations.support.arguments import Count, Location, Precision, Threshold
from pipeline.operations.support.opening import lease_on, read_ledger
from pipeline.operations.support.session import Result, operation, session
from pipeline.stages.resources import plan_inference, replan_inference
from pipeline.store import labels
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard, check_new_name, read_weights, require_model
from pipeline.store.store import Store
from pipeline.training.presets import find_preset
from pipeline.training.threshold import automatic_threshold

_PASSES = 3


class LabelResult(Result):
    name: str
    model: str
    threshold: float
    new_shards: int
    videos: int
    videos_without_labels: int
    pseudo_labels: int
    seconds: float

    def describe_work(self) -> str:
        if not self.new_shards:
            return "Nothing to label."
        return f"Labeled {counted(self.new_shards, 'shard')} in {self.seconds:.0f} s."

    def summary(self) -> str:
        return (
            f"{self.describe_work()} "
            f"The set {self.name} has {counted(self.pseudo_labels, 'pseudo-label')} at "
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
        threshold: The lowest score of a pseudo-label, or auto. Changing it relabels nothing.
            Default: auto, or the paper's for a model of its recipe or an imported one.
        name: The label set's name. Default: the model's.
        workers: Labeling processes. Default: one a GPU, or enough for all cores.
        precision: auto uses bfloat16 where the hardware has it.
    """
    opened = Store.open(store)
    card = require_model(opened, model)
    with lease_on(opened, "models"):
        ledger = read_ledger(opened)
        shards = list(ledger.by_shard(ledger.stored))
        return make_label_set(
            opened, ledger, card, name or card.name, shards, threshold, precision, workers
        )


def make_label_set(
    store: Store,
    ledger: Ledger,
    card: ModelCard,
    name: str,
    shards: list[str],
    threshold: Threshold | None,
    precision: str,
    workers: int | None = None,
) -> LabelResult:
    """The set holds these shards, and any others that the model has labeled."""
    started = time.perf_counter()
    check_new_name(name)
    before = labels.find_label_set(store, name)
    if before and before.model != card.name:
        raise ActionmineError(f"The label set {name!r} is {before.model}'s. Choose another --name.")
    if threshold == "auto" and not card.training:
        raise ActionmineError(
            f"--threshold auto needs to know how dense the labels were, and {card.name} was "
            "imported. Give a number."
        )
    folder = labels.label_folder(card)
    done = labels.labeled_shards(store, folder)
    missing = sorted(set(shards) - done)
    if missing:
        sizes = Counter(video.shard for video in ledger.stored.values())
        _label(store, card, {shard: sizes[shard] for shard in missing}, precision, workers)
    shards = sorted(done.union(shards).intersection(ledger.shards))
    if threshold is None and card.recipe == "paper":
        threshold = find_preset(card.preset).threshold
    elif threshold is None or threshold == "auto":
        threshold = automatic_threshold(store, ledger, card, shards)

    videos = labels.stream_labels(store, ledger, folder, shards, threshold)
    counts = [len(found) for _, found in videos]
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
        labels.put_label_set(store, label_set)
    return LabelResult(
        **label_set.model_dump(exclude={"folder", "shards"}),
        new_shards=len(missing),
        seconds=time.perf_counter() - started,
    )


def _label(
    store: Store, card: ModelCard, shards: dict[str, int], precision: str, requested: int | None
) -> None:
    """Each shard comes with its number of videos."""
    reporter, cluster = session()
    # Damaged weights are found here, before Ray starts.
    read_weights(store, card)
    workers = plan_inference(cluster.nodes(), requested, len(shards))
    cluster.require_visible(store.storage)
    with cluster.running():
        from pipeline.stages.label import label_shards
        from pipeline.stages.shared import shared_meter

        reporter.say(f"Labeling {counted(len(shards), 'shard')} with {workers.describe()}.")
        with (
            shared_meter(store, "label") as meter,
            reporter.progress("label", len(shards), "shards") as set_progress,
        ):
            waiting = set(shards)
            for _ in range(_PASSES):
                workers = replan_inference(cluster.nodes(), requested, len(waiting))
                meter.plan("label", workers.count, sum(shards[shard] for shard in waiting))
                for shard in label_shards(store, card, sorted(waiting), precision, workers, meter):
                    waiting.discard(shard)
                    set_progress(len(shards) - len(waiting), "")
                if not waiting:
                    return
            raise ActionmineError(
                f"The workers that labeled {some_of(waiting)} died each time. Check their memory."
            )
