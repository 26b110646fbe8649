import pytest
import torch

from pipeline.inference.detector import Detector
from pipeline.training.worker import train_model
from tests.samples import stage1_job, synthetic_store


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A store with a model `m` that has learned the synthetic actions, and its annotations."""
    folder = tmp_path_factory.mktemp("trained")
    store, annotations = synthetic_store(folder / "store", folder)
    train_model(stage1_job(store, annotations, steps=120), torch.device("cpu"))
    return store.storage.location, annotations


@pytest.fixture
def without_ray(monkeypatch):
    """The workers' work runs in this process."""

    def label(store, card, shards, *_):
        for shard in shards:
            Detector(store, card).label_shard(shard)

    monkeypatch.setattr("pipeline.operations.label._label", label)
    monkeypatch.setattr(
        "pipeline.operations.train._train", lambda job, _: train_model(job, torch.device("cpu"))
    )
