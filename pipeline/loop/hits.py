"""Runs a stored model for its hits, and compares those with the labels that it has not seen."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from pipeline.annotations.agreement import Agreement, compare_labels
from pipeline.annotations.corrected import holdout_name
from pipeline.annotations.dataset import AGNOSTIC_LABEL, AnnotatedVideo, Annotations, same_subset
from pipeline.annotations.lengths import find_misfits
from pipeline.annotations.results_json import Results
from pipeline.loop.ground_truth import files_holdout
from pipeline.loop.project import read_project
from pipeline.messages.errors import some_of
from pipeline.messages.progress import progress, say
from pipeline.steps.detection.familiarity import describe_unfamiliar
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.naming import Naming, Vocabulary, own_class_names
from pipeline.steps.detection.ranking import Ranking
from pipeline.steps.training.copies import find_copies
from pipeline.store.ledger import Ledger
from pipeline.store.lineage import read_lineage
from pipeline.store.models import ModelCard, read_input
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel


class ModelHits(NamedTuple):
    """Holds a model's hits, with its classes as they are named today."""

    videos: Results
    """It has every video that the model has looked at, also those without a hit."""
    classes: list[str]
    """It is empty if the model names nothing."""

    def from_score(self, least: float | None) -> "ModelHits":
        if least is None:
            return self
        videos = {v: [hit for hit in own if hit.score >= least] for v, own in self.videos.items()}
        return self._replace(videos=videos)


def find_model_hits(
    store: Store, ledger: Ledger, card: ModelCard, videos: Collection[str], precision: str = "auto"
) -> ModelHits:
    """Returns the hits of `detect --named`, for those of the videos that the model can read."""
    model = StoredModel(store, card)
    names = own_class_names(model)
    stream, ledger = read_input(store, ledger, card)
    hits: Results = {video: [] for video in videos if video in ledger.stored}
    if hits:
        vocabulary = Vocabulary(card.space, model, warns=False)
        namers = vocabulary.namers([], Naming(named=True), for_people=True) if names else None
        finder = Finder(card.space.grid, model, None, namers, DetectionSettings(), precision)
        ranking = Ranking(finder)
        with progress("detect", len(hits), "videos") as set_progress:
            for done, features in enumerate(ledger.stream_features(stream, hits), 1):
                ranking.add(features, finder.segments(features))
                set_progress(done, "")
        if ranking.unfamiliar_videos:
            say(describe_unfamiliar(ranking.unfamiliar_videos))
        for video, hit in ranking.ranked():
            hits[video].append(hit)
    return ModelHits(hits, names)


def fitting_labels(labels: Annotations, store: Store, ledger: Ledger) -> Annotations:
    """Returns the labels of the stored videos, by their ids, unless made on another cut."""
    labels = labels.spelled_for(ledger.stored).under_ids(ledger.stored)
    misfits = find_misfits(labels, ledger, store.space)
    if misfits:
        say(f"Left out, as made on videos of another length: the labels of {some_of(misfits)}.")
    kept = (labels.videos.keys() & ledger.stored.keys()) - set(misfits)
    return replace(labels, videos={v: own for v, own in labels.videos.items() if v in kept})


def held_out_videos(
    store: Store, ledger: Ledger, card: ModelCard, labels: Annotations
) -> dict[str, AnnotatedVideo]:
    """Returns the holdout's videos that the model has not learned from, nor from their copies.

    Without a holdout, any other subset than the one for training serves. `labels` use the store's
    ids.
    """
    project = read_project(store)
    holdout = files_holdout(project)
    others = {
        video: entry
        for video, entry in labels.videos.items()
        if entry.subset and not same_subset(entry.subset, project.subset) and not entry.is_uncoded
    }
    wanted = holdout or holdout_name(project.subset)
    held = {video: own for video, own in others.items() if same_subset(own.subset, wanted)}
    if not holdout:
        # A video that was reopened in the app is not scored until it is complete again.
        held = {video: own for video, own in held.items() if own.reviewed is None}
        held = held or {v: own for v, own in others.items() if not same_subset(own.subset, wanted)}
    if not held:
        return {}
    stream, ledger = read_input(store, ledger, card)
    seen = read_lineage(store, ledger, card).seen()
    fresh = [video for video in held if video in ledger.stored and video not in seen]
    leaked = {of for copy, of in find_copies(stream, ledger, fresh).items() if copy in seen}
    return {video: held[video] for video in fresh if video not in leaked}


def agreement_on(
    held_out: Mapping[str, AnnotatedVideo], hits: ModelHits, ledger: Ledger
) -> Agreement | None:
    """A model that names nothing is compared with the labels' times alone."""
    truth = {video: own for video, own in held_out.items() if video in hits.videos}
    if not any(own.events for own in truth.values()):
        return None
    if not hits.classes:
        truth = {video: own.all_named(AGNOSTIC_LABEL) for video, own in truth.items()}
    durations = {video: ledger.stored[video].duration_seconds for video in truth}
    return compare_labels(hits.videos, truth, durations).agreement
