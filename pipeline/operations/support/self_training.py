"""The trainings that `refresh` and `scaling` share. Equal work has one name and is done once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.annotations.matching import IdIndex
from pipeline.operations.label import LabelResult, make_label_set
from pipeline.operations.support.arguments import Threshold
from pipeline.operations.support.session import Result, session
from pipeline.operations.train import TrainResult, run_job
from pipeline.records import fingerprint
from pipeline.store.history import Trained, last_trained, put_trained
from pipeline.store.labels import require_label_set
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard, list_models, require_model
from pipeline.store.store import Store
from pipeline.training.job import Job
from pipeline.training.planning import JobSettings, plan_job
from pipeline.training.retraining import Change, change_since
from pipeline.training.selection import Labeled, fixed_sample, select_pool


class Round(Result):
    label: LabelResult
    unlabeled_videos: int
    """Those that the round could use. The ones without a pseudo-label are left out."""
    pseudo_labeled_videos: int
    train: TrainResult | None
    """None if no unlabeled video has a pseudo-label."""

    def summary(self) -> str:
        used = self.pseudo_labeled_videos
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

    def rounds(
        self, model: str, pool_size: int | None = None, kept: Sequence[str] = ()
    ) -> Iterator[Round]:
        """Stage 2. In each round the latest model labels the pool, and learns from those labels.

        The `kept` models stand for the first rounds, which then only label.
        """
        store, ledger, settings, labeled = self.store, self.ledger, self.settings, self.labeled
        unlabeled = self.unlabeled_videos()
        if not unlabeled:
            return
        sample = fixed_sample(unlabeled, pool_size)
        for number in range(self.num_rounds):
            teacher = require_model(store, model)
            labeling = self._label(teacher, list(ledger.by_shard(unlabeled)))
            label_set = require_label_set(store, labeling.name)
            pool = select_pool(store, ledger, label_set, labeled.barred, IdIndex(sample))
            session().reporter.say(pool.describe())
            trained = None
            if number < len(kept):
                trained = TrainResult.of(require_model(store, kept[number]))
            elif pool.videos:
                job = plan_job(store, ledger, "stage2", settings, labeled, pool, teacher)
                trained = self._train(job)
            yield Round(
                label=labeling,
                unlabeled_videos=len(sample),
                pseudo_labeled_videos=len(pool.videos),
                train=trained,
            )
            if trained is None:
                return
            model = trained.model

    def rounds_if_due(self, model: str, min_new: int | str) -> tuple[list[Round], Change | None]:
        """Keeps the last rounds' models unless enough is new, and then says how much is."""
        # The labeled videos and the other settings are in the model's name.
        plan = fingerprint(model, self.threshold, self.labeled.barred.ids)
        sizes = len(self.unlabeled_videos()), len(self.ledger.removed)
        before, change, kept = last_trained(self.store), None, []
        if before and before.plan == plan and set(before.rounds) <= set(list_models(self.store)):
            change = change_since(before, *sizes, min_new)
            if before.rounds and not change.is_enough:
                kept, sizes = before.rounds, (before.pool_videos, before.removed_videos)
        rounds = list(self.rounds(model, kept=kept))
        models = max(kept, [trained.model for trained in trained_in(rounds)], key=len)
        put_trained(
            self.store,
            Trained(
                plan=plan,
                stage1=model,
                rounds=models,
                pool_videos=sizes[0],
                removed_videos=sizes[1],
            ),
        )
        return rounds, change if kept and change and change.videos else None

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
        """This and `_label` are all that needs Ray. The benchmarks replace them."""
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
