"""`train` selects the videos and trains one model on them."""

from functools import partial

from pipeline.annotations.id_files import videos_named_in
from pipeline.commands.decorator import command
from pipeline.engines.choice import choose_engine
from pipeline.engines.local import LocalEngine
from pipeline.loop.ground_truth import read_truth
from pipeline.loop.kept_settings import for_one_run, given_values, keep_first_annotations
from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import say
from pipeline.schema.settings import Count, File, Given, Location, with_values
from pipeline.steps.engine import Computing
from pipeline.steps.scraping.planning import ScrapeSettings
from pipeline.steps.scraping.reencoding import with_current_features
from pipeline.steps.training.classes import ClassJob
from pipeline.steps.training.job import Job
from pipeline.steps.training.planning import plan_job
from pipeline.steps.training.running import TrainResult, run_training
from pipeline.steps.training.selection import (
    OptionalLabels,
    read_has_labels,
    select_labeled,
    select_pool,
)
from pipeline.steps.training.settings import TrainingSettings
from pipeline.steps.training.short_labels import check_label_lengths
from pipeline.steps.training.timeline import TimelineJob
from pipeline.steps.training.timeline_streams import TimelineStreams
from pipeline.store.ids import IdIndex
from pipeline.store.labels import require_label_set
from pipeline.store.leases import holding
from pipeline.store.ledger import Ledger, read_ledger
from pipeline.store.lineage import read_lineage
from pipeline.store.models import check_new_name, input_of, readable_card, require_model
from pipeline.store.other_streams import say_what_stream_lacks
from pipeline.store.presets import used_presets
from pipeline.store.repair import repair_models
from pipeline.store.store import Store

_NOT_USED = ("classes", "rounds", "threshold", "min_new")
_FROM_THE_PARENT = ("preset", "recipe", "width", "depth")


@command
def train(
    *,
    store: Location,
    name: str,
    pseudo_labels: str | None = None,
    init: str | None = None,
    pool: File | None = None,
    pool_subset: str | None = None,
    pool_size: Count | None = None,
    labels: OptionalLabels,
    training: TrainingSettings,
    computing: Computing,
    given: Given,
) -> TrainResult:
    """Train a localizer: stage 1 on labeled videos, or stage 2 with pseudo-labels too.

    It learns the labels' classes and their timeline as well. Without --annotations, it goes on with
    the annotations and the settings that the store keeps.

    Args:
        store: A folder or an s3:// prefix.
        name: The new model's name.
        pseudo_labels: A label set, for stage 2.
        init: The model to start from. Default in stage 2: the one that made the pseudo-labels.
            Its preset and recipe are the defaults.
        pool: A list or annotations: use pseudo-labels only for its videos.
        pool_subset: Only this subset of --pool.
        pool_size: Use a fixed sample of this many unlabeled videos.
    """
    check_new_name(name)
    if (pool or pool_size) and not pseudo_labels:
        raise ActionmineError("--pool and --pool-size need --pseudo-labels.")
    if pool_subset and not pool:
        raise ActionmineError("--pool-subset needs --pool.")
    opened = _stream_to_train_on(Store.open(store), init, pseudo_labels)
    encoding = ScrapeSettings(), LocalEngine(), computing.precision
    ledger = with_current_features(opened, Ledger.read(opened), *encoding)
    with holding(opened.storage, "models") as lease:
        opened = opened.under(lease)
        repair_models(opened)
        label_set = require_label_set(opened, pseudo_labels) if pseudo_labels else None
        init = init or (label_set.model if label_set else None)
        parent = require_model(opened, init) if init else None
        ledger = read_ledger(opened, earlier=ledger)
        say_what_stream_lacks(opened, ledger)
        values = given_values(given, labels, training)
        project = for_one_run(opened, values, _NOT_USED + (_FROM_THE_PARENT if parent else ()))
        training = with_values(training, project.settings)
        truth = read_truth(project, opened, ledger, labels.corrections)
        assert truth.annotations
        labeled = select_labeled(opened, ledger, truth.annotations, project.subset, truth.split)
        streams = TimelineStreams.choose(
            opened, ledger, labeled.events, training.preset_for(parent).stage1
        )
        too_short = check_label_lengths(labeled.actions, streams.finest)
        say("\n".join([*labeled.notes, *streams.notes, *too_short]))
        unlabeled = None
        if label_set:
            wanted = videos_named_in(pool, IdIndex(ledger.stored), pool_subset) if pool else None
            has_labels = read_has_labels(opened, ledger, label_set)
            unlabeled = select_pool(label_set, has_labels, labeled.barred, wanted, pool_size)
            if not unlabeled.teaches(streams.others):
                raise ActionmineError(unlabeled.describe())
            say(unlabeled.describe())
        engine = choose_engine(computing.engine, training.workers)
        arguments = opened, ledger, name, training, labeled, unlabeled, parent
        plan = partial(plan_job, *arguments, other_streams=streams.others)
        recorded = [one for one in used_presets(opened) if training.allows(one, parent)]
        job = next(filter(Job.is_begun, (plan(preset=one) for one in recorded)), None)
        if job is None and not (training.preset or parent):
            preset, choice = training.choose_preset(engine.nodes(), len(labeled.segments), 0)
            say(choice)
            job = plan(preset=preset)
        teachers = [parent, readable_card(opened, label_set.model) if label_set else None]
        seen = [read_lineage(opened, ledger, card).seen() for card in teachers if card]
        job = (job or plan()).inheriting(set().union(*seen))
        result = run_training(job, engine, training.workers, computing.precision)
        classes = ClassJob(opened, ledger, require_model(opened, name), labeled, unlabeled)
        TimelineJob(classes, streams).catch_up(engine)
        if labels.annotations:
            keep_first_annotations(opened, project)
        return result.with_classes(opened)


def _stream_to_train_on(store: Store, init: str | None, pseudo_labels: str | None) -> Store:
    """Returns the stream of the parent and of the labeler, or else the main one."""
    labeler = require_label_set(store, pseudo_labels).model if pseudo_labels else None
    cards = (
        require_model(store, init) if init else None,
        labeler and readable_card(store, labeler),
    )
    first, *others = [input_of(store, card) for card in cards if card] or [store]
    if others and others[0].stream != first.stream:
        raise ActionmineError(
            f"{init} reads the stream {first.stream}, but the pseudo-labels {pseudo_labels} were "
            f"made on {others[0].stream}. `actionmine label --model {init}` makes some that fit."
        )
    return first
