"""A model is sure where the actions are, and cannot tell their classes apart."""

import json

import numpy as np
import pytest

import actionmine
from localizer.segments import Proposals
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.naming import own_namers
from pipeline.steps.detection.ranking import Ranking
from pipeline.store.ledger import Ledger
from pipeline.store.models import require_model
from pipeline.store.store import Store
from pipeline.store.stored_model import StoredModel
from tests.samples import SPACE, synthetic_store, synthetic_video


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubt")
    _, annotations = synthetic_store(folder / "store", folder)
    content = json.loads(annotations.read_text())
    for video, entry in content["database"].items():
        for number, action in enumerate(entry["annotations"]):
            action["label"] = f"{video} {number}"
    annotations.write_text(json.dumps(content))
    actionmine.train(store=folder / "store", annotations=annotations, name="m", width=16, steps=60)
    store = Store.open(folder / "store")
    return StoredModel(store, require_model(store, "m"))


@pytest.mark.parametrize("seed", [8, 9])
def test_doubt_about_the_class_costs_a_hit_only_in_a_list_with_names(model, seed):
    (video,) = Ledger.read(model.store).stream_features(model.store, [f"v{seed}"])
    truth = np.array([action["segment"] for action in synthetic_video(seed)[1]])

    def hits(namers):
        ranking = Ranking(Finder(SPACE.grid, model, None, namers, DetectionSettings(), "auto"))
        ranking.add(video, Proposals(truth, np.full(2, 0.9)))
        return sorted(hit.span for _, hit in ranking.ranked())

    np.testing.assert_allclose(hits(None), truth, atol=1e-3)
    assert hits(own_namers(model)) == []
