"""A refresh: the scrape, self-training and the gate, as a plan or carried out and recorded."""

import math
import time
from dataclasses import dataclass

from pipeline.encoders.description import feature_space_for
from pipeline.engines.choice import choose_engine
from pipeline.loop.classes import GivenClasses
from pipeline.loop.gate import judge, needs_scores, pass_gate
from pipeline.loop.holdout import Holdout
from pipeline.loop.planning import COMING, UP_TO_DATE, Plan, Planner, Step
from pipeline.loop.result import RefreshResult
from pipeline.loop.run_log import RunLog
from pipeline.loop.running import run_steps, trained_in
from pipeline.loop.settings import LoopSettings, Truth, WantedClasses, read_truth
from pipeline.loop.without_labels import ClassPlanner
from pipeline.messages.progress import say
from pipeline.schema.settings import Location
from pipeline.scraping.planning import ScrapePlan, ScrapeSettings, plan_scrape
from pipeline.scraping.running import run_scrape
from pipeline.store.history import put_trained
from pipeline.store.leases import Lease, LeaseHeld, holding
from pipeline.store.ledger import Ledger, StoredVideo, read_ledger
from pipeline.store.models import check_weights, current_model, read_pointer, whole_card
from pipeline.store.repair import repair_models
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.store.storage import open_storage
from pipeline.store.store import Store
from pipeline.workers.engine import Computing, Engine
from pipeline.workers.resources import plan_training


@dataclass(frozen=True)
class Refresh:
    location: Location
    videos: list[Location] | None
    min_new: int | str
    settings: LoopSettings
    wanted: WantedClasses
    scraping: ScrapeSettings
    computing: Computing

    def preview(self) -> RefreshResult:
        truth, scrape = self._read_truth(), self._plan_scrape()
        engine = self._choose_engine(scrape)
        store = Store.find(self.location)
        classes = self._classes(store.space if store and store.space != UNDECIDED else None)
        plan, choice = self._plan(truth, scrape, classes, engine)
        if choice:
            say(choice)
        return RefreshResult(plan=plan, current=current_model(store) if store else None)

    def run(self) -> RefreshResult:
        started, scraped = time.perf_counter(), None
        with RunLog(self.location) as log:
            truth, scrape = self._read_truth(), self._plan_scrape()
            engine, precision = self._choose_engine(scrape), self.computing.precision
            try:
                space = self._space_for(scrape, truth, engine)
                classes = self._classes(space)
                if scrape:
                    if classes and scrape.due:
                        # Now, so that no encoding is wasted on an encoder that cannot name.
                        _ = classes.classifier
                    scraped = run_scrape(scrape, self.location, engine, None, precision, space)
                    log.note(encoded=scraped.encoded, failed=scraped.failed)
                store = Store.open(self.location)
                with holding(store.storage, "models") as lease:
                    store = store.under(lease)
                    # Without it the gate could not compare, so its damage stops the run now.
                    read_pointer(store)
                    repair_models(store)
                    ledger = read_ledger(store, earlier=scrape.ledger if scrape else None)
                    planner = self._planner(store, ledger, truth, classes, engine)
                    result = _train_and_judge(planner, classes, engine, precision)
            except LeaseHeld as held:
                current = current_model(Store.open(self.location))
                result = RefreshResult(skipped=str(held), current=current)
            seconds = time.perf_counter() - started
            result = result.model_copy(update={"scrape": scraped, "seconds": seconds})
            log.note(**result.for_the_record())
        return result

    def _read_truth(self) -> Truth:
        has_classes = bool(self.wanted.classes or self.wanted.class_vectors)
        return read_truth(self.settings, Store.find(self.location), has_classes)

    def _classes(self, space: FeatureSpace | None) -> GivenClasses | None:
        has_classes = self.wanted.classes or self.wanted.class_vectors
        return GivenClasses(self.wanted, space) if has_classes else None

    def _space_for(self, scrape: ScrapePlan | None, truth: Truth, engine: Engine) -> FeatureSpace:
        if scrape is None:
            return Store.open(self.location).space
        self._check_before(scrape, truth, engine)
        return feature_space_for(scrape.store, self.scraping.encoding, True, engine.in_process)

    def _planner(
        self,
        store: Store,
        ledger: Ledger,
        truth: Truth,
        classes: GivenClasses | None,
        engine: Engine,
    ) -> Planner:
        kind, precision = Planner if truth.has_labels else ClassPlanner, self.computing.precision
        return kind(store, ledger, truth, self.settings, engine, self.min_new, precision, classes)

    def _plan_scrape(self) -> ScrapePlan | None:
        """It also refuses settings of another feature space than the store's."""
        store = Store.find(self.location) if self.videos else Store.open(self.location)
        if store and store.space != UNDECIDED:
            feature_space_for(store, self.scraping.encoding, decide=False)
        if not self.videos:
            return None
        return plan_scrape(self.videos, self.scraping).for_store(self.location)

    def _choose_engine(self, scrape: ScrapePlan | None) -> Engine:
        has_downloads = scrape is not None and scrape.has_downloads
        return choose_engine(self.computing.engine, self.settings.training.workers, has_downloads)

    def _check_before(self, scrape: ScrapePlan, truth: Truth, engine: Engine) -> None:
        """A scrape can take weeks, so whatever would stop a later step is looked for first."""
        if scrape.store:
            # An overlapping tick must not take the GPUs from the training of the one before.
            Lease(scrape.store.storage, "scrape").require_free()
            Lease(scrape.store.storage, "models").require_free()
        if scrape.due:
            self._plan(truth, scrape, self._classes(None), engine)
            if self.settings.training.workers:
                plan_training(engine.nodes(), self.settings.training.workers)

    def _plan(
        self, truth: Truth, scrape: ScrapePlan | None, classes: GivenClasses | None, engine: Engine
    ) -> tuple[list[Step], str]:
        """All steps, as if every video of the scrape succeeded, and which preset is chosen."""
        store = Store.find(self.location) or Store(open_storage(self.location), UNDECIDED)
        steps = []
        if scrape:
            known = scrape.ledger
            coming = {video.id: StoredVideo(COMING, 0, math.inf, digest=0) for video in scrape.due}
            removed = known.removed.difference(coming)
            ledger = Ledger([*known.shards, COMING], known.stored | coming, removed=removed)
            reason = "the store lacks these videos" if coming else UP_TO_DATE
            steps.append(Step(name="scrape", due=bool(coming), reason=reason, videos=len(coming)))
        else:
            ledger = read_ledger(store)
        planner = self._planner(store, ledger, truth, classes, engine)
        plan = planner.plan()
        steps += plan.steps
        if classes and classes.lacking(store, plan.models):
            steps.append(Step(name="classes", due=True, reason="a model lacks them", videos=0))
        return [*steps, _plan_gate(store, plan, planner.holdout)], planner.preset_choice


def _plan_gate(store: Store, plan: Plan, holdout: Holdout | None) -> Step:
    pointer = read_pointer(store)
    current = whole_card(store, pointer.model) if pointer else None
    if current:
        check_weights(store, current)
    if any(step.due and step.name.startswith("stage") for step in plan.steps):
        due, reason = True, "there will be a new model"
    elif holdout and any(step.name == "learn classes" for step in plan.steps):
        due, reason = True, "a model will have new classes"
    elif store.passed_over or (pointer and not current):
        due, reason = True, "a damaged file is to be made again"
    elif holdout and needs_scores(plan.models, pointer, holdout):
        due, reason = True, "a model has no score on these held-out videos"
    else:
        verdict = judge(store, plan.models, pointer, holdout)
        due = verdict.current != verdict.previous
        reason = f"{verdict.current} is not current yet" if due else UP_TO_DATE
    return Step(name="gate", due=due, reason=reason, videos=len(holdout or ()))


def _train_and_judge(
    planner: Planner, classes: GivenClasses | None, engine: Engine, precision: str
) -> RefreshResult:
    store, holdout, retraining = planner.store, planner.holdout, planner.retraining
    assert retraining
    if planner.notes():
        say(planner.notes())
    named: list[str] = []
    stage1, rounds = run_steps(planner, engine, precision, classes_learned=named)
    students = [trained.model for trained in trained_in(rounds)]
    # A run with fewer rounds leaves the later ones for the next.
    longer = max(retraining.record.rounds, students, key=len)
    put_trained(
        store, retraining.record.model_copy(update={"stage1": stage1.model, "rounds": longer})
    )
    if classes:
        named += classes.keep_with(store, [stage1.model, *students], planner.adapted_classes)

    verdict = pass_gate(store, [stage1.model, *students], holdout)
    scores, gains, named_gains = {}, {}, {}
    if holdout:
        previous = verdict.previous
        compared = [stage1.model, *students]
        if previous and previous not in compared and not holdout.seen_by(previous):
            compared.append(previous)
        scores = {model: holdout.score(model) for model in compared}
        gains = {model: holdout.gain(model, stage1.model) for model in compared[1:]}
        for model in compared[1:]:
            if holdout.compares_by_name(model, stage1.model):
                named_gains[model] = holdout.gain(model, stage1.model, named=True)
    return RefreshResult(
        stage1=stage1,
        rounds=rounds,
        postponed=retraining.postponed,
        scores=scores,
        gains=gains,
        named_gains=named_gains,
        classes=classes.names if classes else None,
        classes_kept_with=list(dict.fromkeys(named)),
        gate=verdict,
        current=verdict.current,
    )
