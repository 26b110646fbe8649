"""Plans or runs a refresh: the scrape, self-training and the gate."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import cache, partial

from pipeline.engines.choice import choose_engine
from pipeline.hardware.resources import plan_training
from pipeline.loop.classes import GivenClasses
from pipeline.loop.estimate import Estimator
from pipeline.loop.gate import judge, needs_scores, pass_gate
from pipeline.loop.ground_truth import Tell, name_unused_subsets, read_truth
from pipeline.loop.holdout import Holdout
from pipeline.loop.kept_settings import MergedProject
from pipeline.loop.plan import COMING, UP_TO_DATE, Plan, Step
from pipeline.loop.planning import Planner
from pipeline.loop.project import keeping
from pipeline.loop.result import RefreshResult
from pipeline.loop.run_log import RunLog
from pipeline.loop.running import run_steps, trained_in
from pipeline.loop.settings import LoopSettings
from pipeline.loop.stream_choice import StreamChooser, StreamSettings
from pipeline.media.encoders.description import choose_stream, feature_space_for, timing_for
from pipeline.media.encoders.families import may_have_text
from pipeline.media.encoders.loading import text_side_of
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.progress import begin_step, numbered_steps, say
from pipeline.schema.settings import Location
from pipeline.steps.detection.quality import quality_of
from pipeline.steps.engine import Computing, Engine
from pipeline.steps.scraping.companions import with_companions
from pipeline.steps.scraping.planning import (
    ScrapePlan,
    ScrapeSettings,
    plan_changed_files,
    plan_scrape,
)
from pipeline.steps.scraping.reencoding import with_current_features
from pipeline.steps.scraping.running import run_scrape, say_what_streams_get
from pipeline.steps.scraping.streams import describe_not_at_hand
from pipeline.store.history import last_trained, put_trained
from pipeline.store.leases import Lease, LeaseHeld, holding
from pipeline.store.ledger import Ledger, StoredVideo, read_ledger
from pipeline.store.models import (
    check_weights,
    current_model,
    read_pointer,
    readable_card,
    require_model,
)
from pipeline.store.other_streams import say_what_stream_lacks
from pipeline.store.repair import repair_models
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.store.storage import open_storage
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel


@dataclass(frozen=True)
class Refresh:
    """Holds the arguments of one refresh, which can be previewed or run."""

    location: Location
    videos: list[Location] | None
    min_new: int | str
    settings: LoopSettings
    scraping: ScrapeSettings
    computing: Computing
    merged: MergedProject
    streams: StreamSettings
    _tell: Tell = field(default_factory=lambda: cache(say))
    """It says each note once, though a run plans both before and after its scrape."""

    def preview(self) -> RefreshResult:
        (scrape, engine, _), store = self._plan_encoding(), Store.find(self.location)
        if scrape:
            say_what_streams_get(scrape)
        elif store:
            scrape = plan_changed_files(store, Ledger.read(store), self.scraping)
        plan, planner = self._plan(scrape, engine)
        if planner.preset_choice:
            say(planner.preset_choice)
        find_space = partial(self._space_for, scrape, engine)
        costs = Estimator(planner, scrape, find_space, engine, self.computing.precision).costs(plan)
        return RefreshResult(
            plan=plan, costs=costs, current=current_model(store) if store else None
        )

    def run(self) -> RefreshResult:
        started, scraped = time.perf_counter(), None
        with RunLog(self.location) as log, numbered_steps():
            (scrape, engine, beside), precision = self._plan_encoding(), self.computing.precision
            try:
                if scrape:
                    self._begin_scrape(scrape, engine)
                space = self._space_for(scrape, engine)
                classes = self._classes(space)
                if classes and scrape and scrape.due:
                    # Now, so that no encoding is wasted on an encoder that cannot name.
                    _ = classes.classifier
                if scrape:
                    scraped = run_scrape(scrape, self.location, engine, None, precision, space)
                    log.note(encoded=scraped.encoded, failed=scraped.failed)
                store = Store.open(self.location)
                ledger = scrape.ledger if scrape else Ledger.read(store)
                if not scrape:
                    store = store if beside is None else store.keep_beside_main(beside)
                    ledger = with_current_features(store, ledger, self.scraping, engine, precision)
                    say_what_stream_lacks(store, ledger)
                with holding(store.storage, "models") as lease:
                    store = store.under(lease)
                    # Without it the gate could not compare, so its damage stops the run now.
                    read_pointer(store)
                    repair_models(store)
                    ledger = read_ledger(store, earlier=ledger)
                    planner = self._planner(store, ledger, classes, engine)
                    with keeping(store, *self.merged):
                        result = _train_and_judge(planner, classes, engine, precision)
            except LeaseHeld as held:
                current = current_model(Store.open(self.location))
                result = RefreshResult(skipped=str(held), current=current)
            seconds = time.perf_counter() - started
            result = result.model_copy(update={"scrape": scraped, "seconds": seconds})
            log.note(**result.for_the_record())
        return result

    def _classes(self, space: FeatureSpace) -> GivenClasses | None:
        classes = self.merged.project.classes
        if classes is None:
            return None
        if space.dimension and not (classes.vectors or may_have_text(space)):
            # Such names were given to `review` for its buttons. They cannot name anything.
            if classes is self.merged.before.classes:
                return None
            # This raises the error that says what to use instead.
            text_side_of(space)
        if classes.vectors and classes is self.merged.before.classes:
            self._require_same_encoder(space)
        return GivenClasses(classes, space)

    def _require_same_encoder(self, space: FeatureSpace) -> None:
        """Refuses to use the kept class vectors with another encoder than the last refresh's."""
        store = Store.open(self.location)
        trained = last_trained(store)
        card = readable_card(store, trained.stage1) if trained else None
        if card and card.space.weights_digest != space.weights_digest:
            raise ActionmineError(
                f"The store's class vectors were given for the stream {some_of(card.streams)}, "
                "which has another encoder. Give --class-vectors again, or --forget classes."
            )

    def _space_for(self, scrape: ScrapePlan | None, engine: Engine) -> FeatureSpace:
        if scrape is None:
            return Store.open(self.location).space
        encoding, as_in_paper = scrape.settings.encoding, self.settings.training.recipe == "paper"
        return feature_space_for(scrape.store, encoding, True, engine.in_process, as_in_paper)

    def _planner(
        self, store: Store, ledger: Ledger, classes: GivenClasses | None, engine: Engine
    ) -> Planner:
        project, with_review = self.merged.project, self.settings.labels.corrections
        truth = read_truth(project, store, ledger, with_review, classes is not None, self._tell)
        precision = self.computing.precision
        return Planner(
            store, ledger, truth, self.settings, engine, self.min_new, precision, classes
        )

    def _plan_encoding(self) -> tuple[ScrapePlan | None, Engine, list[FeatureSpace] | None]:
        """Returns the scrape of all streams, the engine, and any new choice of extra streams."""
        scrape, store = self._plan_scrape(), Store.find(self.location)
        has_downloads = scrape is not None and scrape.has_downloads
        engine = choose_engine(self.computing.engine, self.settings.training.workers, has_downloads)
        scrape, beside = StreamChooser(
            store, scrape, self.merged.project, self.settings, self.scraping, self.streams, engine
        ).choose()
        if scrape:
            return with_companions(replace(scrape, beside_main=beside)), engine, beside
        if store and store.as_if_beside_main(beside).beside_main():
            own = plan_scrape([], self.scraping).for_store(self.location).with_changed_files()
            own = with_companions(replace(own, beside_main=beside))
            scrape = own if own.also_due else None
        return scrape, engine, beside

    def _plan_scrape(self) -> ScrapePlan | None:
        """Plans the scrape. Without --videos, there is one only for a stream or for new regions."""
        # A large list takes a while to plan, and this needs no store.
        name_unused_subsets(self.merged.project, self._tell)
        if not self.videos:
            store = Store.open(self.location)
            if (
                not self.scraping.regions.region
                and not choose_stream(store, self.scraping.encoding).other_streams()
            ):
                return None
        plan = plan_scrape(self.videos or [], self.scraping).for_store(self.location)
        at_hand, absent = plan.lacking
        if plan.store and plan.adds_stream and len(absent) > len(at_hand):
            # In a scheduled run, one mistyped flag would otherwise drop most of the pool.
            raise ActionmineError(
                "No stream of the store has these settings, and most videos could not be encoded "
                f"for a new one. {describe_not_at_hand(plan.store.stream, absent)} To train on the "
                "rest alone, add the stream with `scrape` and the same settings first."
            )
        has_regions_due = plan.regions is not None and bool(plan.due)
        has_videos_due = has_regions_due or any(video.id in at_hand for video in plan.due)
        if self.videos or plan.moves_main or has_videos_due:
            return plan.with_changed_files()
        return None

    def _begin_scrape(self, scrape: ScrapePlan, engine: Engine) -> None:
        """A scrape can take weeks, so whatever would stop a later step is looked for first."""
        if scrape.store:
            # An overlapping tick must not take the GPUs from the training of the one before.
            Lease(scrape.store.storage, "scrape").require_free()
            Lease(scrape.store.storage, "models").require_free()
        if scrape.due or scrape.also_due:
            steps, _ = self._plan(scrape, engine)
            if self.settings.training.workers:
                plan_training(engine.nodes(), self.settings.training.workers)
            begin_step("scrape", sum(step.due and step.is_numbered for step in steps[1:]))

    def _plan(self, scrape: ScrapePlan | None, engine: Engine) -> tuple[list[Step], Planner]:
        """Plans all steps as if every video of the scrape succeeded."""
        store = (scrape and scrape.store) or Store.find(self.location)
        store = store or Store(open_storage(self.location), UNDECIDED)
        if store.space == UNDECIDED:
            timing = timing_for((scrape.settings if scrape else self.scraping).encoding)
            store = replace(store, space=UNDECIDED.model_copy(update=timing))
        classes, steps = self._classes(store.space), []
        if scrape:
            known = scrape.ledger
            coming = {video.id: StoredVideo(COMING, 0, math.inf, digest=0) for video in scrape.due}
            # A changed file is known to be another video, whose corrections will be set aside.
            for video in scrape.changed & coming.keys():
                coming[video] = coming[video]._replace(finished_at=int(1000 * time.time()))
            removed = known.removed.difference(coming)
            ledger = Ledger([*known.shards, COMING], known.stored | coming, removed=removed)
            steps.append(_plan_scraping(store, scrape))
            store = store.as_if_beside_main(scrape.beside_main)
        else:
            ledger = read_ledger(store)
        planner = self._planner(store, ledger, classes, engine)
        plan = planner.plan()
        steps += plan.steps
        if classes and classes.lacking(store, plan.models):
            steps.append(Step(name="classes", due=True, reason="a model lacks them", videos=0))
        return [*steps, _plan_gate(store, plan, planner.holdout)], planner


def _plan_scraping(store: Store, scrape: ScrapePlan) -> Step:
    if scrape.due:
        where = f"the stream {store.stream}" if store.other_streams() else "the store"
        reason = f"{where} lacks these videos"
    else:
        reason = "other streams lack these videos" if scrape.also_due else UP_TO_DATE
    videos = len(scrape.due_in_any_stream)
    return Step(name="scrape", due=bool(videos), reason=reason, videos=videos)


def _plan_gate(store: Store, plan: Plan, holdout: Holdout | None) -> Step:
    pointer = read_pointer(store)
    current = readable_card(store, pointer.model) if pointer else None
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
    named += planner.keep_classes([stage1.model, *students])

    begin_step("gate", 0)
    verdict = pass_gate(store, [stage1.model, *students], holdout)
    scores, gains, named_gains, hit_gains = {}, {}, {}, {}
    if holdout:
        previous = verdict.previous
        compared = [stage1.model, *students]
        if previous and previous not in compared and not holdout.unfit_for(previous):
            compared.append(previous)
        scores = {model: holdout.score(model) for model in compared}
        gains = {model: holdout.gain(model, stage1.model) for model in compared[1:]}
        for model in compared[1:]:
            if holdout.compares_by_name(model, stage1.model):
                named_gains[model] = holdout.gain(model, stage1.model, "map")
            if holdout.compares_by_hits(model, stage1.model):
                hit_gains[model] = holdout.gain(model, stage1.model, "hits")
    return RefreshResult(
        stage1=stage1,
        rounds=rounds,
        postponed=retraining.postponed,
        scores=scores,
        gains=gains,
        named_gains=named_gains,
        hit_gains=hit_gains,
        classes=classes.names if classes else None,
        classes_kept_with=list(dict.fromkeys(named)),
        gate=verdict,
        quality=quality_of(StoredModel(store, require_model(store, verdict.current), True)),
        current=verdict.current,
    )
