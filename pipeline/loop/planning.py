"""Works out what self-training has left to do, and why. Planning writes nothing."""

from dataclasses import replace
from functools import cache
from itertools import count

from pipeline.loop.classes import GivenClasses
from pipeline.loop.ground_truth import Truth
from pipeline.loop.guesses import Guesses
from pipeline.loop.holdout import Holdout
from pipeline.loop.plan import COMING, UP_TO_DATE, Plan, Scoring, Step
from pipeline.loop.retraining import Retraining, compare_pools
from pipeline.loop.settings import LoopSettings
from pipeline.schema.records import fingerprint
from pipeline.steps.engine import Engine
from pipeline.steps.labeling.planning import Labeling, LabelingSettings
from pipeline.steps.training.classes import ClassJob, name_embedder
from pipeline.steps.training.job import Job
from pipeline.steps.training.planning import plan_job
from pipeline.steps.training.selection import (
    Pool,
    fixed_sample,
    select_labeled,
    select_none,
    select_pool,
)
from pipeline.steps.training.short_labels import check_label_lengths
from pipeline.steps.training.timeline import TimelineJob
from pipeline.steps.training.timeline_streams import TimelineStreams
from pipeline.store.history import Trained, last_trained
from pipeline.store.ledger import Ledger
from pipeline.store.lineage import read_lineage
from pipeline.store.models import readable_card, require_model
from pipeline.store.presets import Preset, used_presets
from pipeline.store.store import Store

_MOST_ROUNDS = 4
# A smaller gain, in points, is not worth another round.
_LEAST_GAIN = 0.5


class Planner:
    """Plans self-training for one state of the ledger.

    A model's name holds the fingerprint of its job, so equal work is done once. Stage 1 learns
    from the labels, or else from guesses that the classes give.
    """

    def __init__(
        self,
        store: Store,
        ledger: Ledger,
        truth: Truth,
        settings: LoopSettings,
        engine: Engine,
        min_new: int | str | None = None,
        precision: str = "auto",
        classes: GivenClasses | None = None,
    ) -> None:
        """Without `min_new`, stage 2 is trained for any change of the pool."""
        self.store, self.ledger, self.settings = store, ledger, settings
        self.training = settings.training
        self._classes, self._embed = classes, name_embedder(store.space)
        self._last = last_trained(store)
        # These are costly to work out, and a run plans again after each step.
        self._stage1 = cache(self._plan_stage1)
        self._labeling, self._pool = cache(self._plan_labeling), cache(self._select_pool)

        where = "the sources or the store" if COMING in ledger.shards else "the store"
        annotations, subset = truth.annotations, settings.labels.subset
        if annotations and truth.has_labels:
            self.labeled = select_labeled(store, ledger, annotations, subset, truth.split, where)
        else:
            self.labeled = select_none(store, ledger, annotations)
        self.unlabeled = [video for video in ledger.stored if video not in self.labeled.barred]
        self.guesses = None
        if classes and not truth.has_labels:
            self.guesses = Guesses(store, ledger, self.unlabeled, classes)
        recipe = self.training.preset_for(None).stage1
        self.streams = TimelineStreams.choose(
            store, ledger, self.labeled.events, recipe, COMING in ledger.shards
        )
        too_short = check_label_lengths(self.labeled.actions, self.streams.finest)
        self._notes = [*self.labeled.notes, *self.streams.notes, *too_short]

        self.holdout = None
        if annotations and truth.holdout:
            holdout = Holdout.of(
                store, ledger, annotations, truth.holdout, self.labeled, precision, where
            )
            self._notes.append(holdout.note)
            self.holdout = holdout if holdout.can_score else None

        self.preset, self.preset_choice = self._find_preset(engine)
        self.retraining = None if min_new is None else self._plan_retraining(min_new)

    def notes(self) -> str:
        return "\n".join(filter(None, [*self._notes, self.preset_choice]))

    def job(
        self, kind: str, pool: Pool | None = None, parent: str | None = None, **changes: int
    ) -> Job:
        """Returns the job of stage 1, or of a model that goes on from `parent`."""
        if parent is None:
            return self._stage1(self.preset)
        card, training = require_model(self.store, parent), self.training.model_copy(update=changes)
        arguments = self.store, self.ledger, kind, training, self.labeled, pool, card
        job = plan_job(*arguments, stage=2, preset=self.preset, other_streams=self.streams.others)
        return job.with_fingerprint_in_name()

    def with_lineage(self, job: Job) -> Job:
        """Adds the videos that the parent has learned from.

        The parent had the same labeled videos as the job, so it has seen no other annotated one.
        """
        if job.parent is None:
            return job
        lineage = read_lineage(self.store, self.ledger, job.parent)
        return job.inheriting({*lineage.videos, *set(lineage.possibly) - self.labeled.barred})

    def class_jobs(self, model: str, pool: Pool | None) -> tuple[ClassJob, TimelineJob]:
        card = require_model(self.store, model)
        probe = ClassJob(
            self.store, self.ledger, card, self.labeled, pool, self._classes, self._embed
        )
        return probe, TimelineJob(probe, self.streams)

    def keep_classes(self, models: list[str]) -> list[str]:
        """Stores the given classes with the models that lack them, and returns those models."""
        adapt = self.guesses.adapted_classes if self.guesses else lambda: None
        return self._classes.keep_with(self.store, models, adapt) if self._classes else []

    def plan(self, pool_size: int | None = None) -> Plan:
        """A plan for a sample of the pool has a fixed number of rounds, to be comparable."""
        plan = Plan()
        teacher = self._add_stage1(plan)
        self._add_classes(plan, teacher, None)
        kept = self.retraining.record.rounds if self.retraining else []
        for number in count():
            if not self._has_round(plan, number, is_fixed=pool_size is not None):
                break
            name = f"stage 2, round {number + 1}"
            pool = self._add_labeling(plan, f"label, round {number + 1}", teacher, pool_size)
            reason = self.retraining.reason if self.retraining and not kept else "it is not trained"
            most = len(self.labeled.segments) + (pool_size or len(self.unlabeled))
            if number < len(kept):
                teacher = self._add_kept(plan, name, kept[number], most)
            elif pool is None:
                teacher = None
                plan.add(Step(name=name, due=True, reason=reason, videos=most))
            elif pool.teaches(self.streams.others):
                teacher = self._add_training(plan, name, self.job("stage2", pool, teacher), reason)
            else:
                reason = "no unlabeled video has a pseudo-label"
                plan.add(Step(name=name, due=False, reason=reason, videos=0))
                break
            self._add_classes(plan, teacher, pool)
        return plan

    def _has_round(self, plan: Plan, done: int, is_fixed: bool) -> bool:
        """One stream has little to teach itself, so only several go on by the holdout."""
        holdout = self.holdout
        if not self.unlabeled:
            return False
        if is_fixed or self.settings.rounds or not (holdout and self.streams.others):
            return done < (self.settings.rounds or 1)
        if not done:
            return True
        if done >= _MOST_ROUNDS or len(plan.models) <= done:
            return False
        if not all(self._add_scoring(plan, model) for model in plan.models):
            return False
        *earlier, last = plan.models
        measure = holdout.deciding_measure(*plan.models)
        best = max(holdout.merit(model, measure) for model in earlier)
        return holdout.merit(last, measure) >= best + _LEAST_GAIN

    def _add_scoring(self, plan: Plan, model: str) -> bool:
        """Says whether the model has its score on the holdout already."""
        holdout = self.holdout
        assert holdout
        if holdout.has_scored(model):
            return True
        reason = "the holdout decides how stage 2 goes on"
        # A model that is to learn its classes is scored after that, so it needs no line yet.
        if not any(step.model == model and not step.is_numbered for step in plan.steps):
            step = Step(name="score", due=True, reason=reason, videos=len(holdout), model=model)
            plan.add(step, Scoring(holdout, model))
        return False

    def _find_preset(self, engine: Engine) -> tuple[Preset, str]:
        """Returns the recorded preset under which stage 1 is trained or begun, or else today's.

        The text tells the user of a preset that was chosen automatically now.
        """
        last, recorded = self._last, filter(self.training.allows, used_presets(self.store))
        # Two presets can share a stage 1, and then the last refresh's goes first.
        for preset in sorted(recorded, key=lambda one: one.name != (last and last.preset)):
            if self.guesses:
                is_begun = last is not None and last.plan == self._plan_fingerprint(preset)
            else:
                is_begun = self._stage1(preset).is_begun()
            if is_begun:
                return preset, ""
        sizes = len(self.labeled.segments), len(self.unlabeled)
        return self.training.choose_preset(engine.nodes(), *sizes)

    def _plan_stage1(self, preset: Preset) -> Job:
        labeled = self.guesses.as_labels(self.labeled) if self.guesses else self.labeled
        arguments = self.store, self.ledger, "stage1", self.training, labeled
        job = plan_job(*arguments, preset=preset, other_streams=self.streams.others)
        return replace(job, is_guessed=self.guesses is not None).with_fingerprint_in_name()

    def _add_stage1(self, plan: Plan) -> str | None:
        """Returns the model, if it is trained."""
        name, retraining = "stage 1", self.retraining
        if not (self.guesses and retraining):
            return self._add_training(plan, name, self.job("stage1"), self._why_stage1())
        videos = self.guesses.most_videos
        if retraining.record.stage1:
            return self._add_kept(plan, name, retraining.record.stage1, videos)
        if self.store.claim is None:
            # Only the run itself works out the guesses, which takes the text encoder.
            plan.add(Step(name=name, due=True, reason=retraining.reason, videos=videos))
            return None
        return self._add_training(plan, name, self.job("stage1"), retraining.reason)

    def _why_stage1(self) -> str:
        job = self.job("stage1")
        card = readable_card(self.store, self._last.stage1) if self._last else None
        if card is None or card.training is None:
            return "no earlier refresh has left a stage 1"
        before = card.architecture, card.training.recipe, card.training.seed
        if before != (job.architecture, job.recipe, job.seed):
            return f"the settings are not those of {card.name}"
        return f"the labeled videos or their segments or features are not those of {card.name}"

    def _add_kept(self, plan: Plan, name: str, model: str, videos: int) -> str:
        assert self.retraining
        reason = self.retraining.reason_to_stay
        plan.add(Step(name=name, due=False, reason=reason, videos=videos, model=model))
        plan.models.append(model)
        return model

    def _add_training(self, plan: Plan, name: str, job: Job, reason: str) -> str | None:
        """Returns the model, if it is trained."""
        is_trained = job.find_model() is not None
        is_exact = is_trained or all(video.shard != COMING for video in job.videos)
        step = Step(
            name=name,
            due=not is_trained,
            reason=UP_TO_DATE if is_trained else reason,
            videos=len(job.videos),
            steps=job.recipe.schedule(len(job.videos), self.training.workers or 1).steps,
            model=job.name if is_exact else None,
        )
        plan.add(step, job)
        if is_trained:
            plan.models.append(job.name)
        return job.name if is_trained else None

    def _add_classes(self, plan: Plan, model: str | None, pool: Pool | None) -> None:
        """A model that is still to be trained learns its classes and timeline in that step."""
        if model is None:
            return
        job = next((own for own in self.class_jobs(model, pool) if own.is_due()), None)
        if job:
            reason, videos = "it has not learned these names", len(self.labeled.events)
            step = Step(name="learn classes", due=True, reason=reason, videos=videos, model=model)
            plan.add(step, job)

    def _add_labeling(
        self, plan: Plan, name: str, teacher: str | None, pool_size: int | None
    ) -> Pool | None:
        """Returns the pseudo-labeled videos, if they are known."""
        if teacher is None:
            plan.add(
                Step(name=name, due=True, reason="its model is new", videos=len(self.unlabeled))
            )
            return None
        card = require_model(self.store, teacher)
        if self.holdout and self.settings.labeling.is_automatic(card):
            self._add_scoring(plan, teacher)
        threshold = self.settings.labeling.threshold_for(card)
        labeling = self._labeling(teacher, threshold)
        missing = labeling.missing()
        if missing:
            reason = "the model has not seen these videos"
        elif not labeling.is_recorded():
            reason = "the label set is counted again: its threshold or videos have changed"
        else:
            reason = UP_TO_DATE
        is_due = reason != UP_TO_DATE
        plan.add(
            Step(name=name, due=is_due, reason=reason, videos=missing.total(), model=teacher),
            labeling,
        )
        if missing:
            return None
        pool = self._pool(teacher, threshold, pool_size)
        plan.rounds.append((labeling, pool))
        return pool

    def _plan_labeling(self, teacher: str, threshold: float) -> Labeling:
        card = require_model(self.store, teacher)
        shards = list(self.ledger.by_shard(self.unlabeled))
        settings = LabelingSettings(threshold=threshold)
        return Labeling(self.store, self.ledger, card, teacher, shards, settings)

    def _select_pool(self, teacher: str, threshold: float, size: int | None) -> Pool:
        labeling = self._labeling(teacher, threshold)
        sample = set(fixed_sample(self.unlabeled, size))
        return select_pool(labeling.label_set, labeling.has_labels, self.labeled.barred, sample)

    def _plan_retraining(self, min_new: int | str) -> Retraining:
        """The models that learn from the pool wait for `min_new` videos.

        Those are the rounds of stage 2, and stage 1 too where it learns from guesses.
        """
        last = self._last
        now = Trained(
            plan=self._plan_fingerprint(self.preset),
            preset=self.preset.name,
            stage1="" if self.guesses else self.job("stage1").name,
            rounds=[],
            pool_videos=len(self.unlabeled),
            removed_videos=len(self.ledger.removed),
        )
        waiting = [*([last.stage1] if self.guesses else []), *last.rounds] if last else []
        cards = [readable_card(self.store, name) for name in waiting]
        first = cards[0] if cards and all(cards) else None
        if last is None or first is None or first.training is None:
            what = "a model" if self.guesses else "a stage 2"
            return Retraining(now, f"no earlier refresh has left {what}")
        if last.plan != now.plan and self.guesses:
            return Retraining(now, "the classes, the settings or the held-out videos have changed")
        if last.plan != now.plan:
            return Retraining(now, "stage 1, the threshold or the annotated videos have changed")
        if first.training.recipe != self.training.recipe_for(self.preset, 1 if self.guesses else 2):
            return Retraining(now, f"the settings are not those of {first.name}")
        trained_at = 1000 * first.created_at.timestamp()
        later = sum(self.ledger.stored[video].finished_at > trained_at for video in self.unlabeled)
        return compare_pools(last, now, later, min_new)

    def _plan_fingerprint(self, preset: Preset) -> str:
        """Digests all that decides the waiting models, apart from the pool."""
        training, labeled = self.training, self.labeled
        threshold = self.settings.labeling.threshold
        copies = sorted(labeled.copies.keys() - labeled.segments.keys())
        if self.guesses is None:
            # The labeled videos and the other settings are in the model's name.
            return fingerprint(self._stage1(preset).name, threshold, labeled.annotated, *copies)
        recipes = [training.recipe_for(preset, stage) for stage in (1, 2)]
        return fingerprint(
            self.guesses.classes.fingerprint,
            (preset.name, training.seed, threshold),
            [part.changes() for part in (training.architecture_for(preset), *recipes)],
            labeled.annotated,
            copies,
        )
