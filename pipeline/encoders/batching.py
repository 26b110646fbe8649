"""Filling an encoder's batches from all the videos that are being decoded."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np

# How long a batch that is not full waits for more.
_LINGER_SECONDS = 0.02


class _Request(NamedTuple):
    inputs: Sequence[np.ndarray]
    embeddings: Future[np.ndarray]


class Batcher:
    def __init__(
        self, embed: Callable[[Sequence[np.ndarray]], np.ndarray], size: int, lanes: Executor
    ) -> None:
        """Each thread of `lanes` embeds one batch at a time."""
        self._embed, self._size, self._lanes = embed, size, lanes
        self._waiting: deque[_Request] = deque()
        self._num_waiting = 0
        self._changed = threading.Condition()

    def submit(self, inputs: Sequence[np.ndarray]) -> Future[np.ndarray]:
        request = _Request(inputs, Future())
        with self._changed:
            self._waiting.append(request)
            self._num_waiting += len(inputs)
            if self._num_waiting >= self._size:
                self._changed.notify_all()
        # A turn for each request, so none is left behind. Most turns find theirs done.
        self._lanes.submit(self._take_a_turn)
        return request.embeddings

    def _take_a_turn(self) -> None:
        if not (requests := self._next_batch()):
            return
        try:
            embeddings = self._embed([pixels for request in requests for pixels in request.inputs])
        except Exception as error:
            for request in requests:
                request.embeddings.set_exception(error)
            return
        for request in requests:
            own, embeddings = np.split(embeddings, [len(request.inputs)])
            request.embeddings.set_result(own)

    def _next_batch(self) -> list[_Request]:
        requests: list[_Request] = []
        with self._changed:
            self._changed.wait_for(lambda: not 0 < self._num_waiting < self._size, _LINGER_SECONDS)
            room = self._size
            while self._waiting and (len(self._waiting[0].inputs) <= room or not requests):
                requests.append(self._waiting.popleft())
                room -= len(requests[-1].inputs)
            self._num_waiting -= self._size - room
        return requests
