"""The trainings that `refresh` and `scaling` share. Equal work has one name and is done once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.annotations.matching import IdIndex
from pipeline.operations.arguments import Threshold
from pipeline.operations.label import LabelResult, make_label_set
from pipeline.operations.session import Result, session
from pipeline.operations.train import TrainResult, run_job
from pipeline.store.labels import require_label_set
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard, require_model
from pipeline.store.store import Store
from pipeline.training.job import Job
from pipeline.training.planning import JobSettings, plan_job
from pipeline.training.selection import Labeled, fixed_sample, select_pool


class Round(Result):
    label: LabelResult
    unlabeled_videos: int
    """Those that the round could use. The ones without a pseudo-label are left out."""
    train: TrainResult | None
    """None if no unlabeled video has a pseudo-label."""

    def summary(self) -> str:
        used = self.train.pseudo_labeled_videos if self.train else 0
        return (
            f"{self.label.describe_work()} At threshold {self.label.threshold:g}, {used:,} of "
            f"{self.unlabeled_videos:,} unlabeled videos have a pseudo-label.\n"
            + (self.train.summary() if self.train else "Nothing to train on: lower --threshold.")
        )


@dataclass(frozen=True)
class SelfTraining:
    store: Store
    ledger: Ledger
    labeled: Labeled
    settings: JobSettings
    threshold: Threshold | None = None
    num_rounds: int = 1
    workers: int | None = None

    def unlabeled_videos(self) -> list[str]:
        return [video for video in self.ledger.stored if video not in self.labeled.barred]

    def stage1(self) -> TrainResult:
        return self._train(plan_job(self.store, self.ledger, "stage1", self.settings, self.labeled))

    def rounds(self, model: str, pool_size: int | None = None) -> Iterator[Round]:
        """Stage 2. In each round the latest model labels the pool, and learns from those labels."""
        store, ledger, settings, labeled = self.store, self.ledger, self.settings, self.labeled
        unlabeled = self.unlabeled_videos()
        if not unlabeled:
            return
        sample = fixed_sample(unlabeled, pool_size)
        for _ in range(self.num_rounds):
            teacher = require_model(store, model)
            labeling = self._label(teacher, list(ledger.by_shard(unlabeled)))
            label_set = require_label_set(store, labeling.name)
            pool = select_pool(store, ledger, label_set, labeled.barred, IdIndex(sample))
            session().reporter.say(pool.describe())
            if not pool.videos:
                yield Round(label=labeling, unlabeled_videos=len(sample), train=None)
                return
            job = plan_job(store, ledger, "stage2", settings, labeled, pool, teacher)
            trained = self._train(job)
            model = trained.model
            yield Round(label=labeling, unlabeled_videos=len(sample), train=trained)

    def control(self, model: str, like: Sequence[TrainResult]) -> Iterator[TrainResult]:
        """As many rounds and steps as these had, on the labeled videos alone."""
        for other in like:
            settings = self.settings._replace(steps=other.steps)
            parent = require_model(self.store, model)
            job = plan_job(
                self.store, self.ledger, "control", settings, self.labeled, None, parent, stage=2
            )
            trained = self._train(job)
            model = trained.model
            yield trained

    def _train(self, job: Job) -> TrainResult:
        return self._run(replace(job, name=f"{job.name}-{job.fingerprint[:8]}"))

    def _run(self, job: Job) -> TrainResult:
        return run_job(job, self.workers)

    def _label(self, card: ModelCard, shards: list[str]) -> LabelResult:
        return make_label_set(
            self.store,
            self.ledger,
            card,
            card.name,
            shards,
            self.threshold,
            self.settings.precision,
        )


def trained_in(rounds: Iterable[Round]) -> list[TrainResult]:
    return [done.train for done in rounds if done.train]
