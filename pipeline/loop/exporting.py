"""Chooses the labels and hits that leave the store, and the videos that must not have any."""

from collections.abc import Collection

from pipeline.loop.project import readable_project
from pipeline.messages.progress import progress, say
from pipeline.steps.detection.familiarity import describe_unfamiliar
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.naming import Naming, Vocabulary, own_class_names
from pipeline.steps.detection.ranking import Ranking
from pipeline.steps.labeling.planning import Labeling, LabelingSettings
from pipeline.steps.training.copies import find_copies
from pipeline.store.corrections import sort_corrections
from pipeline.store.history import last_trained
from pipeline.store.ids import IdIndex
from pipeline.store.labels import readable_label_set
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard, current_model, find_model, find_trained_on
from pipeline.store.store import Store
from pipeline.store.stored_model import Model


def videos_outside_pool(store: Store, ledger: Ledger, labeler: str) -> set[str]:
    """Returns the labeled, corrected and held-out videos, and copies of the held-out ones.

    The store may have been given more annotations since the labeler was trained. They count too.
    """
    trained = last_trained(store)
    index = IdIndex(ledger.stored)
    annotated, held_out = set(), set()
    for name in filter(None, {labeler, current_model(store), trained.stage1 if trained else None}):
        card = find_model(store, name)
        if card and card.training:
            own = index.possibly_named_by(card.training.annotated_videos)
            annotated |= own
            held_out |= own - (find_trained_on(store, card) or set())
    project = readable_project(store)
    # With a split, only a model's card tells which annotated videos count as unlabeled.
    if project and project.annotations and not project.split:
        kept = index.possibly_named_by(project.annotations.spelled_for(ledger.stored).videos)
        held_out |= kept - annotated
        annotated |= kept
    corrections, _ = sort_corrections(store, ledger.stored)
    corrected = corrections.keys() & ledger.stored.keys()
    held_out.update(video for video in corrected if corrections[video].held_out)
    return annotated | corrected | find_copies(store, ledger, held_out, thorough=True).keys()


def rank_pool(
    store: Store,
    ledger: Ledger,
    pool: Collection[str],
    model: Model,
    names: list[str],
    settings: DetectionSettings,
    precision: str,
) -> Ranking:
    """Finds the hits of `detect --named`, or with names those of `detect --classes`."""
    naming = Naming(named=not names and bool(own_class_names(model)))
    namers = Vocabulary(store.space, model).namers(names, naming, for_people=True)
    finder = Finder(store.space.grid, model, None, namers, settings, precision)
    ranking = Ranking(finder)
    with progress("detect", len(pool), "videos") as set_progress:
        for number, video in enumerate(ledger.stream_features(store, pool), 1):
            ranking.add(video, finder.segments(video))
            set_progress(number, "")
    if ranking.unfamiliar_videos:
        say(describe_unfamiliar(ranking.unfamiliar_videos))
    return ranking


def plan_pool_labeling(store: Store, ledger: Ledger, card: ModelCard, barred: set[str]) -> Labeling:
    """Plans the model's own label set for the whole pool."""
    shards = list(ledger.by_shard(ledger.stored.keys() - barred))
    settings = LabelingSettings.model_validate({"threshold": _threshold_for(store, card)})
    return Labeling(store, ledger, card, card.name, shards, settings)


def _threshold_for(store: Store, card: ModelCard) -> object:
    """Returns the threshold of the model's label set, or else the store's setting."""
    if label_set := readable_label_set(store, card.name):
        return label_set.threshold
    if card.training is None:
        return None
    project = readable_project(store)
    return project.settings.get("threshold") if project else None
