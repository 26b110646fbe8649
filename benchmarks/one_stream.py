"""What a timeline makes of a store's main stream alone, however coarse that is for the labels.

Usage: python -m benchmarks.one_stream ANNOTATIONS STORE...

It learns from the subset `training`, and is scored on `test` as in real_footage.py.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from localizer.segments import Proposals
from localizer.timeline.fitting import Fitting
from localizer.timeline.schedule import steps_for
from localizer.timeline.scheme import VideoLabels, scheme_for
from pipeline.annotations.agreement import compare_labels
from pipeline.annotations.dataset import Annotations, segments_of
from pipeline.annotations.reading import read_annotations
from pipeline.media.encoders.families import source_of
from pipeline.schema.segment import Segment
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store

_FINEST_SECONDS = 2 / 30


def score(annotations: Annotations, store: Store) -> str:
    names, training, test = annotations.classes, *map(annotations.subset, ("training", "test"))
    videos = {one.id: one for one in Ledger.read(store).stream_features(store, [*training, *test])}
    seconds = {video: own.duration_seconds for video, own in videos.items()}
    labels = []
    for video, entry in training.items():
        classes = np.array([names.index(action.label) for action in entry.actions])
        segments = Proposals(segments_of(entry.actions), np.ones(len(classes)), classes)
        labels.append(VideoLabels(segments, seconds[video]))
    scheme = scheme_for(labels, len(names), _FINEST_SECONDS)
    steps = steps_for(sum(map(seconds.get, training)) / scheme.step_seconds, is_stage2=False)
    features, sources = [videos[video].features for video in training], {"": source_of(store.space)}
    timeline = Fitting(scheme, labels, sources, lambda _: features, steps).run(torch.device("cpu"))

    found = {}
    for video in test:
        opinion = timeline.opinion({"": videos[video].features}, seconds[video])
        events = timeline.events(opinion, seconds[video])
        events = events[events.scores >= timeline.fitted.cutoff]
        rows = zip(events.segments.tolist(), events.classes, strict=True)
        found[video] = [Segment(*span, names[own]) for span, own in rows]
    agreement = compare_labels(found, test, seconds, join_touching=True).agreement
    return f"{store.stream}: {agreement.labeled_accuracy:.1f}, {agreement.segment_f1:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("stores", type=Path, nargs="+")
    options = parser.parse_args()
    for store in options.stores:
        print(score(read_annotations(options.annotations), Store.open(store)))


if __name__ == "__main__":
    main()
