"""The Ray that a command runs on: the user's cluster, or else an embedded one."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from platformdirs import user_log_path

from pipeline.errors import ActionmineError
from pipeline.progress import Reporter
from pipeline.records import now
from pipeline.stages.embedded import embedded_ray, this_machine
from pipeline.stages.resources import DOWNLOADS, Node, with_gpus_to_come
from pipeline.store.storage import Storage

T = TypeVar("T")


class Cluster:
    """Starts on first use, so that a command with nothing to do starts nothing."""

    def __init__(self, exits: ExitStack, reporter: Reporter, verbose: bool) -> None:
        self.scratch: Path | None = None
        """A folder that every worker sees. Only an embedded Ray has one."""
        self._exits, self._reporter, self._verbose = exits, reporter, verbose
        self._log_file = user_log_path("actionmine") / f"{now():%Y%m%dT%H%M%S}-{os.getpid()}.log"
        self._connected = False

    def nodes(self) -> list[Node]:
        """The machines to plan for. An embedded Ray need not start to tell."""
        if not self._connected and not _has_cluster():
            return [this_machine()]
        with self.running():
            import ray

            alive = (node["Resources"] for node in ray.nodes() if node["Alive"])
            nodes = [Node(n.get("CPU", 0), int(n.get("GPU", 0)), DOWNLOADS in n) for n in alive]
            return with_gpus_to_come(nodes, os.environ)

    def run_on_each_node(
        self, with_gpus: Callable[[], T], without: Callable[[], T]
    ) -> dict[str, T]:
        """The answers by the nodes' addresses. Without a cluster, no Ray starts for this."""
        if self.scratch or not _has_cluster():
            return {"localhost": (with_gpus if this_machine().gpus else without)()}
        with self.running():
            from pipeline.stages.everywhere import run_on_each_node

            return run_on_each_node(with_gpus, without)

    def require_visible(self, storage: Storage, *files: str) -> None:
        """Refuses a local store or file that some node of the user's cluster cannot see."""
        if self.scratch is None and _has_cluster():
            with self.running():
                from pipeline.stages.visibility import require_seen_everywhere

                require_seen_everywhere(storage, files)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Ray is up inside. What it raises there becomes a short message."""
        try:
            with _own_signal_handlers():
                if not self._connected:
                    self._connect()
                    self._connected = True
            with _own_signal_handlers():
                yield
        except ActionmineError:
            raise
        except Exception as error:
            # Ray Core, Data and Train have no base class in common.
            is_rays = any(kind.__module__.startswith("ray.") for kind in type(error).__mro__)
            if self._verbose or not (is_rays or isinstance(error, ConnectionError)):
                raise
            print(error, file=sys.stderr)
            raise ActionmineError(f"{_cause(error)}\nRay's log: {self._log_file}") from error

    def _connect(self) -> None:
        if not self._verbose:
            self._log_file.parent.mkdir(parents=True, exist_ok=True)
            log = self._exits.enter_context(self._log_file.open("a", buffering=1))
            self._exits.enter_context(self._reporter.alone(log))
        where = "" if self._verbose else f" Its log: {self._log_file}"
        if not _has_cluster():
            self._reporter.say(f"Starting Ray on this machine.{where}")
            self.scratch = self._exits.enter_context(embedded_ray(self._log_file))
            return
        import ray

        if not ray.is_initialized():
            if "://" in os.environ["RAY_ADDRESS"]:
                raise ActionmineError(
                    f"RAY_ADDRESS is {os.environ['RAY_ADDRESS']}, but a command must run on a node "
                    "of the cluster, with `auto` or HOST:6379. From outside, use `ray job submit`."
                )
            self._reporter.say(f"Connecting to Ray at {os.environ['RAY_ADDRESS']}.{where}")
            self._exits.callback(ray.shutdown)
            ray.init()


def _has_cluster() -> bool:
    """Inside a Ray job, `RAY_ADDRESS` is set too."""
    connected = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    return connected or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


@contextmanager
def _own_signal_handlers() -> Iterator[None]:
    """Ray installs handlers that exit at once, and leaves them installed."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if in_main_thread else []
    handlers = {number: signal.getsignal(number) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _cause(error: Exception) -> str:
    """Ray's errors quote whole tracebacks. Our own message, if one is in there, says the most."""
    text = str(error).strip() or repr(error)
    _, ours, message = text.rpartition(f"{ActionmineError.__name__}: ")
    return message.partition("\n")[0] if ours else f"Ray failed: {text.splitlines()[-1][:300]}"
