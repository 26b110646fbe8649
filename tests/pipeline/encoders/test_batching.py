import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.encoders.embedding import Batcher


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(1, 2))
def test_each_request_gets_its_own_embeddings(sizes, num_lanes):
    requests = [[np.array([index, n]) for n in range(size)] for index, size in enumerate(sizes)]
    with ThreadPoolExecutor(num_lanes) as lanes:
        batcher = Batcher(np.negative, 8, lanes)
        futures = [batcher.submit(request) for request in requests]
    for request, future in zip(requests, futures, strict=True):
        np.testing.assert_array_equal(future.result(0), np.negative(request))


def run_behind_a_busy_encoder(embed, sizes):
    with ThreadPoolExecutor(1) as lanes:
        free = threading.Event()
        lanes.submit(free.wait)
        batcher = Batcher(embed, 8, lanes)
        futures = [batcher.submit([np.zeros(2)] * size) for size in sizes]
        free.set()
    return futures


def test_waiting_requests_share_a_batch():
    batches = []
    run_behind_a_busy_encoder(lambda b: batches.append(len(b)) or np.stack(b), [3, 4, 1, 2, 8, 5])
    assert batches == [8, 2, 8, 5]


def test_a_failure_reaches_the_requests_of_its_batch_alone():
    def embed(batch):
        if len(batch) == 7:
            raise ValueError("no")
        return np.stack(batch)

    *failed, spared = run_behind_a_busy_encoder(embed, [3, 4, 2])
    for future in failed:
        with pytest.raises(ValueError, match="no"):
            future.result(0)
    assert len(spared.result(0)) == 2
