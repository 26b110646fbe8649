import json

import numpy as np
import pytest

import actionmine
from localizer.segments import Proposals
from pipeline.store import labels
from pipeline.store.labels import label_folder, write_labels
from pipeline.store.ledger import Ledger
from pipeline.store.models import require_model
from tests.samples import synthetic_store, synthetic_video

TRAINING = {"width": 16, "steps": 80, "learning_rate": 0.02}


def test_a_pool_without_actions_is_not_filled_with_noise(tmp_path):
    store, annotations = synthetic_store(tmp_path / "store", tmp_path, [range(8), range(8, 18)])
    options = {"store": tmp_path / "store"}
    actionmine.train(**options, annotations=annotations, name="m", **TRAINING)
    rich, card = actionmine.label(**options, model="m"), require_model(store, "m")
    assert rich.threshold == pytest.approx(card.training.best_score / 2, abs=0.006)
    assert rich.videos_without_labels == 0

    faint = Proposals(np.tile([1, 2], (10, 1)), np.linspace(0, 0.9 * rich.threshold, 10))
    ledger = Ledger.read(store)
    for shard, videos in ledger.by_shard(ledger.stored).items():
        write_labels(store, label_folder(card), shard, dict.fromkeys(videos, faint))
    poor = actionmine.label(**options, model="m")
    assert (poor.threshold, poor.pseudo_labels) == (rich.threshold, 0)


def test_the_threshold_rises_where_the_holdout_shows_the_model_to_be_wrong(tmp_path, write):
    store, annotations = synthetic_store(tmp_path / "store", tmp_path, [range(18), range(18, 22)])
    database = json.loads(annotations.read_text())["database"]

    def threshold_with(actions_of):
        held_out = {
            f"v{n}": {"subset": "validation", "annotations": actions_of(n)} for n in range(6, 18)
        }
        file = write("labels.json", {"database": database | held_out})
        result = actionmine.refresh(store=tmp_path / "store", annotations=file, **TRAINING)
        measured = require_model(store, result.stage1.model).label_threshold
        assert result.rounds[0].label.threshold == pytest.approx(max(measured, 0.05), abs=0.006)
        assert not actionmine.refresh(store=tmp_path / "store").changed
        return result.rounds[0].label

    right = threshold_with(lambda n: synthetic_video(n)[1])
    # Here the coders count only some of what the model finds.
    wrong = threshold_with(lambda n: synthetic_video(n)[1][:1])
    assert right.pseudo_labels >= 8
    assert wrong.threshold > right.threshold


def test_planning_a_round_reads_each_label_shard_once(tmp_path, monkeypatch):
    _, annotations = synthetic_store(tmp_path / "store", tmp_path)
    read, read_labels = [], labels.read_labels
    monkeypatch.setattr(labels, "read_labels", lambda *a: read.append(a[2]) or read_labels(*a))
    options = {"preset": "small", "steps": 2, "threshold": 0}
    result = actionmine.refresh(store=tmp_path / "store", annotations=annotations, **options)
    assert result.rounds[0].train
    assert len(read) == len(set(read)) == 1
