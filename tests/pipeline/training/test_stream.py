from collections import Counter
from itertools import islice

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.training import stream
from tests.samples import stage1_job, synthetic_store


@pytest.fixture
def job(tmp_path):
    shards = [(0, 1, 2), (3,), (4, 5, 6)]
    return stage1_job(*synthetic_store(tmp_path / "store", tmp_path, shards), batch_size=2)


def take(job, steps, **options):
    batches = stream.stream_batches(job, job.recipe.schedule(6, 1), 0, 1, **options)
    return list(islice(batches, steps))


@given(st.integers(1, 40), st.integers(1, 9))
def test_shares_cover_the_videos_evenly_and_none_is_empty(videos, workers):
    shares = [stream.share_of(range(videos), rank, workers) for rank in range(workers)]
    assert set().union(*shares) == set(range(videos))
    assert sum(map(len, shares)) == max(videos, workers)
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize("load_bytes", [1, 2**30])
def test_each_epoch_has_each_video_once_and_a_resumed_stream_goes_on(job, load_bytes):
    steps = take(job, 9, load_bytes=load_bytes)
    order = [video for ids, _ in steps for video in ids]
    epochs = [order[:6], order[6:12], order[12:]]
    assert all(sorted(epoch) == [f"v{n}" for n in range(6)] for epoch in epochs)
    assert epochs[0] != epochs[1]
    for (ids, batch), (same_ids, same) in zip(
        steps[4:], take(job, 5, first_step=4, load_bytes=load_bytes), strict=True
    ):
        assert ids == same_ids
        torch.testing.assert_close(batch, same)


@pytest.mark.parametrize(("load_bytes", "most_reads"), [(1, 12), (2**30, 1)])
def test_a_shard_is_read_once_an_epoch_or_once_in_all(job, monkeypatch, load_bytes, most_reads):
    reads, read = Counter(), stream.read_features

    def counting(store, shard, ids):
        reads[shard] += 1
        return read(store, shard, ids)

    monkeypatch.setattr(stream, "read_features", counting)
    take(job, 30, load_bytes=load_bytes)
    assert len(reads) == 3
    assert most_reads // 2 <= max(reads.values()) <= most_reads
