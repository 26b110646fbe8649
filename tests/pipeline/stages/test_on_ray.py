"""The stages on one embedded Ray, which these tests share."""

import os
import signal
import threading
from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch

import actionmine
from actionmine import ActionmineError
from pipeline.demo.server import serving
from pipeline.operations.session import open_session, session
from pipeline.scraping.encoding import VideoEncoder
from pipeline.scraping.fetching import Fetched
from pipeline.stages.resources import plan_training
from pipeline.store.ledger import Ledger
from pipeline.store.models import require_model
from pipeline.store.store import Store
from tests.samples import add_shard, encoded, make_clip, stage1_job, synthetic_store
from tests.tiny_encoders import save_tiny_clip

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module", autouse=True)
def shared_ray():
    with open_session(verbose=True):
        yield


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_tiny_clip(tmp_path_factory.mktemp("clip"))


def test_every_video_gets_a_row_and_a_second_run_does_what_is_missing(tmp_path, write, encoder):
    clips = [make_clip(tmp_path / f"{seconds}.mp4", seconds) for seconds in (1, 2, 3)]
    write("broken.mp4", "not a video")
    location = tmp_path / "store"
    with serving(tmp_path) as url:
        rows = f"id,url\nweb,{url}/2.mp4\nlate,{url}/late.mp4\nbroken,{url}/broken.mp4\n"
        sources = [clips[0], write("list.csv", rows)]
        first = actionmine.scrape(sources, store=location, encoder=encoder, precision="float32")
        assert (first.encoded, first.frames, first.failed) == (2, 90, {"gone": 1, "corrupt": 1})
        again = actionmine.scrape(sources, store=location)
        assert (again.encoded, again.already_stored, again.failed_before) == (0, 2, 2)
        clips[2].rename(tmp_path / "late.mp4")
        retried = actionmine.scrape(sources, store=location, retry=["gone"])
        assert (retried.encoded, retried.failed) == (1, {})
    assert actionmine.status(store=location).videos == {"ok": 3, "corrupt": 1}

    store = Store.open(location)
    (stored,) = Ledger.read(store).stream_features(store, ["web"])
    direct = VideoEncoder(store.space, "float32").encode(Fetched("web", str(clips[1])))
    np.testing.assert_allclose(stored.features, direct.features, atol=2e-3)
    with pytest.raises(ActionmineError, match="holds another feature space: encoder"):
        actionmine.scrape(sources, store=location, encoder=save_tiny_clip(tmp_path / "other", 1))


def test_a_scrape_without_a_success_fails(tmp_path, write, encoder):
    options = {"store": tmp_path / "store", "encoder": encoder}
    for message in ("1 corrupt. broken failed", r"all failed before \(1 corrupt\)"):
        with pytest.raises(ActionmineError, match=f"No video succeeded: {message}"):
            actionmine.scrape(write("broken.mp4", "not a video"), **options)


def test_a_killed_encoder_loses_no_video(tmp_path, encoder):
    clips = [make_clip(tmp_path / f"{number}.mp4", 20) for number in range(4)]
    killed, done = [], threading.Event()

    def kill_the_first_encoder_at_work():
        while not killed and not done.wait(0.01):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if not killed and process.name() == "ffmpeg":
                        killed.append(process.ppid())
                        os.kill(killed[0], signal.SIGKILL)

    threading.Thread(target=kill_the_first_encoder_at_work).start()
    try:
        result = actionmine.scrape(clips, store=tmp_path / "store", encoder=encoder, workers=1)
    finally:
        done.set()
    assert killed
    assert (result.encoded, result.frames, result.failed) == (4, 2400, {})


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
