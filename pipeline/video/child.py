"""FFmpeg or ffprobe as a child process: with a deadline, and without files of its own."""

import os
import select
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.video.failures import Reason, VideoFailure

STALL_SECONDS = 120.0
_LOG_BYTES = 2**16
_READ_BYTES = 2**16
_MACHINE_FAULTS = (
    b"Cannot allocate memory",
    b"Resource temporarily unavailable",
    b"Too many open files",
    b"Permission denied",
    b"error while loading shared libraries",
)


class Child:
    def __init__(self, process: subprocess.Popen[bytes], name: str) -> None:
        assert process.stdout and process.stderr  # noqa: PT018
        self.log = b""
        """The end of its standard error, so far."""
        self._process, self._name = process, name
        self._output, self._errors = process.stdout.fileno(), process.stderr.fileno()
        self._pipes = select.poll()
        self._pipes.register(self._output, select.POLLIN)
        self._pipes.register(self._errors, select.POLLIN)
        self._open = {self._output, self._errors}

    @property
    def complaint(self) -> str:
        return " ".join(self.log.decode(errors="replace").splitlines()[-2:])

    def read(self, size: int = _READ_BYTES) -> bytes:
        """Up to `size` bytes of its output, or none at the end. Complaining is no progress."""
        deadline = time.monotonic() + STALL_SECONDS
        while self._open:
            left = deadline - time.monotonic()
            if left <= 0 or not (ready := self._pipes.poll(left * 1000)):
                raise self._stalled()
            for pipe, _ in ready:
                data = os.read(pipe, size if pipe == self._output else _READ_BYTES)
                if not data:
                    self._pipes.unregister(pipe)
                    self._open.remove(pipe)
                elif pipe == self._output:
                    return data
                else:
                    self.log = (self.log + data)[-_LOG_BYTES:]
        return b""

    def wait(self) -> int:
        """Its status, once its output is read. Raises if it ended for no fault of the file."""
        try:
            status = self._process.wait(STALL_SECONDS)
        except subprocess.TimeoutExpired:
            raise self._stalled() from None
        # 255 is FFmpeg's own exit after a signal.
        if status < 0 or status == 255:
            message = f"{self._name} ended with status {status}. {self.complaint}"
            raise VideoFailure(Reason.CRASHED, message.strip())
        return status

    def _stalled(self) -> VideoFailure:
        return VideoFailure(Reason.CRASHED, f"{self._name} gave nothing for {STALL_SECONDS:g} s.")


@contextmanager
def running(command: Sequence[str], pass_fds: Sequence[int] = ()) -> Iterator[Child]:
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=pass_fds,
    ) as process:
        try:
            yield Child(process, command[0])
        finally:
            process.kill()
