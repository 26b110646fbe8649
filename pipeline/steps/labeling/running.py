"""Has an engine turn feature shards into label shards, and records the set."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa

from localizer.segments import Proposals
from pipeline.hardware.resources import Workers, plan_inference, replan_inference
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted
from pipeline.messages.progress import progress, say
from pipeline.schema.records import Result
from pipeline.steps.detection.grouping import in_groups
from pipeline.steps.engine import Engine, Stage, StageWorker
from pipeline.steps.labeling.planning import Labeling
from pipeline.steps.meter import Meter, recorded_meter, working
from pipeline.store.features import read_features
from pipeline.store.labels import LabelSet, label_folder, put_label_set, write_labels
from pipeline.store.models import ModelCard, read_weights
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel

_PASSES = 3
_MOST_SHARDS_AT_ONCE = 8


class LabelResult(Result):
    """Describes a label set, and the work that this run did for it."""

    name: str
    model: str
    threshold: float
    new_shards: int
    videos: int
    videos_without_labels: int
    unfamiliar_videos: int
    """So many of those are unlike any action that the model has learned from."""
    pseudo_labels: int
    seconds: float

    @classmethod
    def of(cls, label_set: LabelSet, new_shards: int = 0, seconds: float = 0.0) -> "LabelResult":
        return cls(**label_set.model_dump(), new_shards=new_shards, seconds=seconds)

    def describe_work(self) -> str:
        if not self.new_shards:
            return "Nothing to label."
        return f"Labeled {counted(self.new_shards, 'shard')} in {self.seconds:.0f} s."

    def describe_unfamiliar(self) -> str:
        if not self.unfamiliar_videos:
            return ""
        videos = counted(self.unfamiliar_videos, "video")
        return f" Left out as unlike the labeled actions: {videos}."

    def summary(self) -> str:
        return (
            f"{self.describe_work()} "
            f"The set {self.name} has {counted(self.pseudo_labels, 'pseudo-label')} at "
            f"threshold {self.threshold:g} for {counted(self.videos, 'video')}, "
            f"{self.videos_without_labels:,} of them with none.{self.describe_unfamiliar()}"
        )


def run_labeling(
    labeling: Labeling, engine: Engine, requested_workers: int | None, precision: str
) -> LabelResult:
    started = time.perf_counter()
    missing = labeling.missing()
    if missing:
        _label(labeling, missing, engine, requested_workers, precision)
    if not labeling.is_recorded():
        put_label_set(labeling.store, labeling.label_set)
    return LabelResult.of(labeling.label_set, len(missing), time.perf_counter() - started)


def _label(
    labeling: Labeling,
    shards: dict[str, int],
    engine: Engine,
    requested: int | None,
    precision: str,
) -> None:
    store, card, waiting = labeling.store, labeling.card, set(shards)
    # Damaged weights are found here, before Ray starts.
    read_weights(store, card)
    if engine.in_process:
        requested = 1
    workers = plan_inference(engine.nodes(), requested, len(shards))
    engine.require_visible(store.storage)
    with (
        engine.running(),
        recorded_meter(engine, store, "label") as meter,
        progress("label", len(shards), "shards") as set_progress,
    ):
        say(f"Labeling {counted(len(shards), 'shard')} with {workers.describe()}.")
        # The shards of a worker that dies give no row, and go into another pass.
        for _ in range(_PASSES):
            workers = replan_inference(engine.nodes(), requested, len(waiting))
            meter.plan("label", workers.count, sum(shards[shard] for shard in waiting))
            arguments = store, card, precision, workers.threads, meter
            stage = Stage(Label, arguments, workers, shards_at_once(workers))
            items = [pa.table({"shard": [shard]}) for shard in sorted(waiting)]
            with closing(engine.map(items, stage)) as rows:
                for row in rows:
                    problem = row["problem"][0].as_py()
                    if problem:
                        raise ActionmineError(problem)
                    waiting.discard(row["shard"][0].as_py())
                    set_progress(len(shards) - len(waiting), "")
            if not waiting:
                return
        raise ActionmineError(
            f"The workers that labeled {some_of(waiting)} died each time. Check their memory."
        )


def shards_at_once(workers: Workers) -> int:
    """Returns how many shards a worker reads at once. A GPU labels faster than one core reads."""
    return min(workers.threads, _MOST_SHARDS_AT_ONCE) if workers.gpus else 1


class Label(StageWorker):
    """Labels shards. Its calls read their shards side by side, and take turns at the model."""

    def __init__(
        self, store: Store, card: ModelCard, precision: str, threads: int, meter: Meter
    ) -> None:
        from pipeline.steps.detection.detector import Detector

        self._store, self._card, self._threads, self._meter = store, card, threads, meter
        self._detector = Detector(StoredModel(store, card), precision)
        self._turn = threading.Lock()

    def __call__(self, shards: pa.Table) -> Iterator[pa.Table]:
        for shard in shards["shard"].to_pylist():
            # As a row, since Ray only drops a task that raises.
            problem = ""
            try:
                self.label_shard(shard)
            except ActionmineError as error:
                problem = str(error)
            except Exception as error:
                problem = f"Labeling {shard} failed: {error!r}"
            yield pa.table({"shard": [shard], "problem": [problem]})

    def label_shard(self, shard: str) -> None:
        from pipeline.hardware.devices import on_threads

        labeled: dict[str, Proposals] = {}
        for part in in_groups(read_features(self._store, shard)):
            # This needs no GPU, so it is done while another call has its turn.
            familiar = [self._detector.familiarity.spans(video) for video in part]
            with self._turn, on_threads(self._threads), working(self._meter, "label") as work:
                labeled |= self._detector.pseudo_label(part, familiar)
                work.videos, work.bytes = len(part), sum(video.features.nbytes for video in part)
                work.video_seconds = sum(video.duration_seconds for video in part)
        with working(self._meter, "label") as work:
            write_labels(self._store, label_folder(self._card), shard, labeled)
            work.shards = 1
