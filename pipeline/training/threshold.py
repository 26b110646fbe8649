"""`--threshold auto`: pseudo-labels about as dense in the pool as labels are in the labeled set."""

import numpy as np

from pipeline.annotations.matching import IdIndex
from pipeline.store.labels import label_folder, stream_labels
from pipeline.store.ledger import Ledger
from pipeline.store.models import ModelCard
from pipeline.store.store import Store

DENSITY_RATIO = 0.8
# A pool with few actions would otherwise be filled up with noise.
LOWEST_THRESHOLD = 0.05
_BINS = 1000


def automatic_threshold(store: Store, ledger: Ledger, card: ModelCard, shards: list[str]) -> float:
    run = card.training
    assert run, "an imported model has no labels to compare with"
    annotated = IdIndex(run.annotated_videos)
    stored = ledger.stored
    pool = {video for video in stored if video not in annotated} or stored.keys()
    histogram, seconds = np.zeros(_BINS, int), 0.0
    for video, found in stream_labels(store, ledger, label_folder(card), shards, 0):
        if video in pool:
            histogram += np.histogram(found.scores, _BINS, (0, 1))[0]
            seconds += stored[video].duration_seconds
    wanted = max(1, DENSITY_RATIO * run.labels_per_second * seconds)
    reaching = histogram[::-1].cumsum()[::-1]
    highest = np.flatnonzero(reaching >= wanted).max(initial=0)
    return max(LOWEST_THRESHOLD, int(highest) / _BINS)
