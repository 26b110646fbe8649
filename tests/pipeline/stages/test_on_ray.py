"""Training on an embedded Ray."""

import pytest
import torch

from pipeline.operations.support.session import open_session, session
from pipeline.stages.resources import plan_training
from pipeline.store.models import require_model
from tests.samples import stage1_job, synthetic_store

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
