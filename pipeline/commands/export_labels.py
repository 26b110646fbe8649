"""`export labels` writes pseudo-labels as annotations for ActionFormer's and OpenTAD's loaders."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import to_json

from localizer.grid import SnippetGrid
from localizer.segments import Proposals
from pipeline.annotations.dataset import AGNOSTIC_LABEL
from pipeline.annotations.id_files import excluded_by
from pipeline.commands.decorator import command
from pipeline.engines.choice import choose_engine
from pipeline.files.outputs import check_output, write_output
from pipeline.loop.exporting import plan_pool_labeling, rank_pool, videos_outside_pool
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.results.hits import Ranked
from pipeline.schema.records import Result
from pipeline.schema.segment import Segment
from pipeline.schema.settings import File, Files, Location, Share
from pipeline.steps.detection.finder import DetectionSettings
from pipeline.steps.detection.naming import Namers, own_class_names, own_namers
from pipeline.steps.detection.quality import Quality
from pipeline.steps.engine import Computing
from pipeline.steps.labeling.running import run_labeling
from pipeline.store.features import VideoFeatures
from pipeline.store.labels import LabelSet, list_label_sets, require_label_set, stream_labels
from pipeline.store.leases import holding
from pipeline.store.ledger import Ledger, read_ledger
from pipeline.store.models import CURRENT, current_model, input_of, readable_card, require_model
from pipeline.store.other_streams import say_what_stream_lacks
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel


class ExportLabelsResult(Result):
    """Counts the pseudo-labels that were written, and the videos that were left out."""

    labels: str
    """The label set, or the model whose hits were written."""
    videos: int
    pseudo_labels: int
    videos_without_labels: int
    outside_pool: int
    """How many of the store's videos are labeled or held out, or are copies of held-out ones."""
    excluded: int
    output: str
    quality: Quality | None = None
    """If hits were written, it has their figures on held-out labels."""

    def summary(self) -> str:
        text = (
            f"Wrote {counted(self.pseudo_labels, 'pseudo-label')} of {self.labels} for "
            f"{counted(self.videos, 'video')} to {self.output}. Left out: "
            f"{self.outside_pool:,} labeled or held out, "
            f"{self.videos_without_labels:,} with no pseudo-label, {self.excluded:,} by --exclude."
        )
        return f"{text}\n{self.quality.describe()}" if self.quality else text


@command
def export_labels(
    *,
    store: Location,
    output: File,
    labels: str | None = None,
    subset: str = "training",
    exclude: Files | None = None,
    named: bool = False,
    target_precision: Share | None = None,
    computing: Computing,
) -> ExportLabelsResult:
    """Write the pool's pseudo-labels as ActivityNet JSON, for ActionFormer or OpenTAD to train on.

    Args:
        store: A folder or an s3:// prefix.
        output: The JSON file.
        labels: A label set. Default: the current model's, which is made if the store lacks it, or
            its hits if its timeline hardly uses the localizer.
        subset: The subset in which the file puts its videos.
        exclude: Lists or annotations with more videos to leave out, such as your test set.
        named: Give each its class, with the labeler's confidence in it. This reads the features.
        target_precision: Write the labeler's named hits in place of the label set, and only those
            that are right at least this often, such as 0.8, by held-out labels.
    """
    check_output(output, [".json"])
    opened = Store.open(store)
    chosen = _chosen_label_set(opened, labels)
    labeler = chosen.model if chosen else require_model(opened, CURRENT).name
    if card := readable_card(opened, labeler):
        opened = input_of(opened, card)
    ledger = read_ledger(opened)
    say_what_stream_lacks(opened, ledger)
    excluded = excluded_by(exclude, ledger.stored)
    outside = videos_outside_pool(opened, ledger, labeler)
    if ledger.stored.keys() <= outside:
        raise ActionmineError(
            "The store has no pool: every video is labeled or held out. Scrape unlabeled videos, "
            "or write a model's guesses for any video with `actionmine detect`."
        )
    barred, quality = outside | excluded, None
    model = (
        StoredModel(opened, require_model(opened, labeler))
        if target_precision or not chosen
        else None
    )
    if model and (target_precision or _has_poor_label_set(model)):
        if named and not own_class_names(model):
            raise ActionmineError(f"--named needs classes, and the labeler {labeler} has none.")
        pool = sorted(ledger.stored.keys() - barred)
        settings = DetectionSettings(target_precision=target_precision)
        ranking = rank_pool(opened, ledger, pool, model, [], settings, computing.precision)
        names = own_class_names(model) if named or target_precision else []
        database = _entries_of_hits(ranking.ranked(), names, opened, ledger, subset)
        origin, empty, quality = labeler, len(pool) - len(database), ranking.quality()
    else:
        label_set = chosen or _label_pool(opened, ledger, labeler, outside, computing)
        database, empty = _entries_of_set(label_set, barred, named, opened, ledger, subset)
        origin = label_set.name
    write_output(output, to_json({"version": "actionmine", "database": database}))
    return ExportLabelsResult(
        labels=origin,
        videos=len(database),
        pseudo_labels=sum(len(entry["annotations"]) for entry in database.values()),
        videos_without_labels=empty,
        outside_pool=len(outside - excluded),
        excluded=len(excluded),
        output=str(output),
        quality=quality,
    )


def _has_poor_label_set(model: StoredModel) -> bool:
    """A label set is the localizer's alone, which may not see what the timeline does."""
    return bool(model.timeline and model.timeline.card.hardly_uses_localizer(model.card.space))


def _entries_of_set(
    label_set: LabelSet, barred: set[str], named: bool, store: Store, ledger: Ledger, subset: str
) -> tuple[dict[str, dict[str, Any]], int]:
    """Returns each video's entry, and how many videos have no pseudo-label."""
    namers = _namers_of(store, label_set) if named else None
    database, shards = {}, set(label_set.shards)
    for video, found in stream_labels(
        store, ledger, label_set.folder, label_set.shards, label_set.threshold
    ):
        # ActionFormer's training fails on a video without segments.
        if len(found) and video not in barred:
            seconds = ledger.stored[video].duration_seconds
            database[video] = database_entry(found, seconds, store.space.fps, subset)
    if namers:
        for features in ledger.stream_features(store, database):
            _add_classes(database[features.id]["annotations"], features, namers, store.space.grid)
    total = sum(row.shard in shards for v, row in ledger.stored.items() if v not in barred)
    return database, total - len(database)


def _entries_of_hits(
    hits: Ranked, names: list[str], store: Store, ledger: Ledger, subset: str
) -> dict[str, dict[str, Any]]:
    by_video: dict[str, list[Segment]] = defaultdict(list)
    for video, hit in sorted(hits):
        if not hit.is_point:
            by_video[video].append(hit)
    if num_points := sum(hit.is_point for _, hit in hits):
        say(f"Left out {counted(num_points, 'point')}, since ActionFormer needs a length.")
    database = {}
    for video, own in by_video.items():
        found = Proposals(np.array([hit.span for hit in own]), np.array([hit.score for hit in own]))
        seconds = ledger.stored[video].duration_seconds
        database[video] = database_entry(found, seconds, store.space.fps, subset)
        for entry, hit in zip(database[video]["annotations"], own, strict=True):
            if names:
                index = names.index(hit.label)
                entry.update(label=hit.label, label_id=index, class_score=entry["score"])
    return database


def _namers_of(store: Store, label_set: LabelSet) -> Namers:
    namers = own_namers(StoredModel(store, require_model(store, label_set.model)))
    if namers is None:
        raise ActionmineError(f"--named needs classes, and the labeler {label_set.model} has none.")
    return namers


def _add_classes(
    labels: list[dict[str, Any]], video: VideoFeatures, namers: Namers, grid: SnippetGrid
) -> None:
    found = Proposals(*(np.array([one[key] for one in labels]) for key in ("segment", "score")))
    named = replace(namers.classifier, fusion="class").name(found, video.features, grid)
    for label, index, confidence in zip(labels, named.classes.tolist(), named.scores, strict=True):
        name = namers.names[index]
        label.update(
            label=name, label_id=namers.names.index(name), class_score=round(confidence, 4)
        )


def _label_pool(
    store: Store, ledger: Ledger, model: str, outside: set[str], computing: Computing
) -> LabelSet:
    """The store is written only if the model has not labeled the whole pool yet."""
    labeling = plan_pool_labeling(store, ledger, require_model(store, model), outside)
    if labeling.missing():
        with holding(store.storage, "models") as lease:
            labeling = replace(labeling, store=store.under(lease))
            run_labeling(labeling, choose_engine(computing.engine, None), None, computing.precision)
    return labeling.label_set


def _chosen_label_set(store: Store, name: str | None) -> LabelSet | None:
    """Returns None for the current model's set. Without a current model, the only set is meant."""
    if name in (None, CURRENT) and current_model(store):
        return None
    if name:
        return require_label_set(store, name)
    names = list_label_sets(store)
    if len(names) != 1:
        raise ActionmineError(
            f"Choose a label set with --labels: {some_of(names, 10)}."
            if names
            else "The store has no pseudo-labels. `actionmine label` makes them."
        )
    return require_label_set(store, names[0])


def database_entry(
    labels: Proposals, duration_seconds: float, fps: float, subset: str
) -> dict[str, Any]:
    segments, scores = (array.astype(float).round(4) for array in (labels.segments, labels.scores))
    return {
        "subset": subset,
        "duration": duration_seconds,
        "fps": fps,
        "frame": round(duration_seconds * fps),
        "annotations": [
            {"segment": segment, "label": AGNOSTIC_LABEL, "label_id": 0, "score": score}
            for segment, score in zip(segments.tolist(), scores.tolist(), strict=True)
        ],
    }
