"""Training and labeling on one embedded Ray, which these tests share."""

import numpy as np
import pytest
import torch

import actionmine
from pipeline.operations.session import open_session, session
from pipeline.stages.resources import plan_training
from pipeline.store.models import require_model
from tests.samples import add_shard, encoded, stage1_job, synthetic_store

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module", autouse=True)
def shared_ray():
    with open_session(verbose=True):
        yield


def test_two_workers_with_unequal_shards_end_with_the_same_weights(tmp_path):
    from pipeline.stages.train import run_on_workers

    job = stage1_job(*synthetic_store(tmp_path / "store", tmp_path, [(0, 1, 2, 3), (4,)]))

    def work():
        import torch.distributed as dist
        from ray.train.torch import get_device

        from pipeline.training.worker import train_model

        trainer = train_model(job, get_device(), dist.get_rank(), dist.get_world_size())
        torch.save(trainer.state_dict(), tmp_path / f"{dist.get_rank()}.pt")

    cluster = session().cluster
    cpus_only = [node._replace(gpus=0) for node in cluster.nodes()]
    with cluster.running():
        run_on_workers(work, plan_training(cpus_only, 2), cluster.scratch)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    for part in ("student", "teacher", "mean_positives"):
        torch.testing.assert_close(first[part], second[part], atol=0, rtol=0)
    assert not torch.equal(first["student"]["offset_scales"], torch.ones(6))
    assert require_model(job.store, "m").training.workers == 2


def test_refresh_on_s3_does_only_what_is_new(bucket, tmp_path):
    store, annotations = synthetic_store(f"{bucket}/store", tmp_path)
    options = {"store": store.storage.location, "annotations": annotations, "preset": "small"}
    options |= {"steps": 100}
    first = actionmine.refresh(**options)
    stage2 = first.rounds[0].train
    assert (stage2.labeled_videos, stage2.pseudo_labeled_videos) == (6, 4)
    assert all(score.ap["0.5"] > 90 for score in first.scores.values())
    assert first.current == max(first.scores, key=lambda model: first.scores[model].average)
    assert require_model(store, stage2.model).training.parent == first.stage1.model

    second = actionmine.refresh(**options)
    assert (second.changed, second.scores, second.current) == (False, first.scores, first.current)
    assert "Nothing to do" in second.summary()

    add_shard(store, encoded("new", np.zeros((50, 8))))
    labeling = actionmine.label(store=store.storage.location, model=first.stage1.model)
    # The new shard, and the two without an unlabeled video, which refresh has no use for.
    assert (labeling.new_shards, labeling.videos) == (3, 13)
