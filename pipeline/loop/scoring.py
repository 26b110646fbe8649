"""Measures a model on held-out videos: its class-agnostic AP, its mAP, and its hits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import fmean

import numpy as np

from localizer.decoding.shortlist import best_cutoff, trusted_score
from localizer.metrics import spans
from localizer.metrics.precision import bootstrap_classes, rank_detections
from localizer.segments import Proposals
from pipeline.annotations.agreement import Measure, compare_labels
from pipeline.annotations.class_names import class_key
from pipeline.annotations.dataset import AGNOSTIC_LABEL, AnnotatedVideo, class_keys, segments_of
from pipeline.annotations.results_json import Results
from pipeline.annotations.scoring import THUMOS_TIOU, mean_over_classes, rank_classes
from pipeline.messages.progress import progress
from pipeline.results.hits import Ranked
from pipeline.schema.records import fingerprint
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.grouping import in_groups
from pipeline.steps.detection.naming import own_namers
from pipeline.steps.detection.quality import LEAST_ACTIONS
from pipeline.steps.detection.ranking import Ranking
from pipeline.steps.training.selection import around_points
from pipeline.store.features import VideoFeatures
from pipeline.store.models import BootstrapSamples, HitScore, HoldoutScore, NamedScore
from pipeline.store.outcomes import Outcomes
from pipeline.store.stored_model import Model

_BOOTSTRAP_SAMPLES = 1000
_VIDEOS_FOR_THE_THRESHOLD = 200

Truth = Mapping[str, AnnotatedVideo]


def classes_fingerprint(model: Model, truth: Truth) -> str | None:
    """Returns None if there is no mAP, since the model has no classes or the labels no names."""
    own = [classes.fingerprint for classes in (model.learned, model.kept) if classes]
    return fingerprint(own) if own and _named_classes(truth) else None


def score_model(
    model: Model, videos: Iterable[VideoFeatures], truth: Truth, subset: str, precision: str
) -> tuple[HoldoutScore, BootstrapSamples]:
    from pipeline.steps.detection.detector import Detector

    detector, classes = Detector(model, precision), classes_fingerprint(model, truth)
    has_names = any(class_keys(own.events) - {AGNOSTIC_LABEL} for own in truth.values())
    namers = own_namers(model) if has_names else None
    grid = model.card.space.grid
    finder = Finder(grid, model, None, namers, DetectionSettings(), precision, detector)
    # The cutoff for the localizer's own proposals is known only at the end.
    everything = replace(
        finder, settings=DetectionSettings(cutoff=None if finder.timeline else 0.05)
    )
    proposals: dict[str, Proposals] = {}
    together: dict[str, Proposals] = {}
    pseudo_labels: dict[str, Proposals] = {}
    detections: Results = {}
    lists, durations, labeled = Ranking(everything, is_raw=True), {}, set[str]()
    with progress(f"score {model.card.name}", len(truth), "videos") as set_progress:
        for group in in_groups(videos):
            ids, scans = [video.id for video in group], detector.scan(group)
            proposals.update(zip(ids, detector.proposals(group, scans), strict=True))
            if model.card.recipe != "paper" and len(labeled) < _VIDEOS_FOR_THE_THRESHOLD:
                pseudo_labels |= detector.pseudo_label(group)
                labeled.update(ids)
            candidates = [scan.in_seconds() for scan in scans]
            if namers and not finder.timeline:
                detections.update(zip(ids, finder.named(group, candidates), strict=True))
            for video, own in zip(group, candidates, strict=True):
                durations[video.id] = video.duration_seconds
                lists.add(video, own if finder.timeline else proposals[video.id])
                if finder.timeline:
                    together[video.id] = finder.unnamed(video, own)
                if finder.timeline and namers:
                    (detections[video.id],) = finder.named([video], [own])
            set_progress(len(proposals), "")

    segments = {video: segments_of(entry.actions) for video, entry in truth.items()}
    unknown = {video: entry.unknown for video, entry in truth.items()}
    if not any(map(len, segments.values())):
        segments = {video: around_points(entry.points) for video, entry in truth.items()}
        unknown, together = {video: entry.unseen for video, entry in truth.items()}, {}
    ranking = rank_detections(together or proposals, segments, THUMOS_TIOU, unknown)
    agnostic = mean_over_classes([ranking.score()], THUMOS_TIOU)
    cutoff = best_cutoff(proposals, segments, unknown)
    label_threshold, judged = None, {video: segments[video] for video in labeled}
    if pseudo_labels and sum(map(len, judged.values())) >= LEAST_ACTIONS:
        label_threshold = round(trusted_score(pseudo_labels, judged, unknown), 4)

    named, named_samples = None, None
    if namers and classes and (true_classes := _named_classes(truth)):
        scope = {video: own.with_classes(true_classes) for video, own in truth.items()}
        rankings = list(rank_classes(detections, scope, THUMOS_TIOU).values())
        scores = mean_over_classes([one.score() for one in rankings], THUMOS_TIOU)
        known = true_classes.intersection(map(class_key, namers.names))
        named = NamedScore(
            map=scores.map,
            average=scores.average,
            known_classes=len(known),
            unknown_classes=len(true_classes - known),
            fingerprint=classes,
        )
        named_samples = 100 * bootstrap_classes(rankings, list(truth), _BOOTSTRAP_SAMPLES)

    if not finder.timeline:
        lists.cutoff.fix(1 if cutoff is None else cutoff)
    hits, hit_samples = _score_hits(lists.ranked(), truth, durations, namers is not None)
    score = HoldoutScore(
        subset=subset,
        videos=len(truth),
        ap=agnostic.map,
        average=agnostic.average,
        precision=precision,
        cutoff=cutoff and round(cutoff, 4),
        label_threshold=label_threshold,
        named=named,
        hits=hits,
        timeline=timeline_fingerprint(model),
    )
    samples = BootstrapSamples(
        averages=(100 * ranking.bootstrap(_BOOTSTRAP_SAMPLES)).round(4).tolist(),
        named=None if named_samples is None else named_samples.round(4).tolist(),
        hits=hit_samples,
    )
    return score, samples


def timeline_fingerprint(model: Model) -> str | None:
    return model.timeline.card.fingerprint if model.timeline else None


def _score_hits(
    ranked: Ranked, truth: Truth, durations: Mapping[str, float], by_name: bool
) -> tuple[HitScore, list[float]]:
    """Returns the agreement of the list that people get, and its average on random draws."""
    found: Results = {video: [] for video in truth}
    for video, hit in ranked:
        found[video].append(hit)
    if not by_name:
        truth = {video: own.all_named(AGNOSTIC_LABEL) for video, own in truth.items()}
    comparison = compare_labels(found, truth, durations)
    has_segments = any(own.actions for own in truth.values())
    measures: list[Measure] = ["accuracy", "segment_f1"] if has_segments else []
    measures += ["point_f1"] if any(own.points for own in truth.values()) else []
    figures = {name: getattr(comparison.agreement, name) or 0.0 for name in measures}
    score = HitScore(
        accuracy=figures.get("accuracy"),
        segment_f1=figures.get("segment_f1"),
        point_f1=figures.get("point_f1"),
        average=round(fmean(figures.values()), 4),
        by_class={
            name: own.segment_f1 or own.point_f1 or 0.0
            for name, own in comparison.agreement.per_class.items()
            if own.true_count
        },
        outcomes=outcomes_of(found, truth, durations),
    )
    draws = [comparison.bootstrap(name, _BOOTSTRAP_SAMPLES) for name in measures]
    return score, np.mean(draws, axis=0).round(4).tolist()


def outcomes_of(found: Results, truth: Truth, durations: Mapping[str, float]) -> Outcomes:
    """A wrong hit in time that nobody has looked at does not count."""
    judged = []
    for video, entry in truth.items():
        seen = spans.seen_spans(entry.unseen, durations[video])
        by_kind = defaultdict(list)
        for hit in sorted(found[video]):
            by_kind[class_key(hit.label), hit.is_point].append(hit)
        for (key, is_point), hits in by_kind.items():
            labels = sorted(entry.points if is_point else entry.actions)
            own, true = (
                segments_of(hits),
                segments_of(x for x in labels if class_key(x.label) == key),
            )
            if is_point:
                right = set(spans.match_points(own[:, 0], true[:, 0])[:, 0])
            else:
                right = set(spans.match_segments(own, true)[:, 0])
            counts = spans.is_within(own, seen) & (is_point or not entry.has_only_points)
            judged += [
                (hit.label, hit.score, index in right)
                for index, hit in enumerate(hits)
                if index in right or counts[index]
            ]
    true_counts = Counter(label.label for entry in truth.values() for label in entry.events)
    return Outcomes.of(len(truth), true_counts, judged)


def _named_classes(truth: Truth) -> set[str]:
    return {key for entry in truth.values() for key in class_keys(entry.actions)} - {AGNOSTIC_LABEL}
