"""Two Ray nodes that share no disk, with MinIO and a video site, and no route to anywhere else.

Each node has its own network and mount namespace. The caller must run under `ISOLATED`.
"""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from tests.raynodes import BIN, quiet_environment, start_node
from tests.s3server import Minio, client_environment
from tests.sites import video_site

ISOLATED = ["unshare", "--map-root-user", "--net", "--mount"]
HEAD, WORKER = "10.77.0.1", "10.77.0.2"
_NODE_OPTIONS = ["--num-cpus=1", "--num-gpus=0"]


def is_isolated():
    return set(psutil.net_if_addrs()) <= {"lo"} and os.geteuid() == 0


def _shell(script, prefix=()):
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


class TwoNodes:
    def __init__(self, folder, exits):
        self.weights, self.disk = folder / "weights", folder / "disk"
        """Both nodes see the first. Each has its own second."""
        self.scratch = self.disk / "tmp"
        for made in (self.weights, self.scratch, folder / "site"):
            made.mkdir(parents=True)
        self._log = folder / "ray.log"
        self._connect(exits)
        exits.enter_context(patch.dict(os.environ, self._environment(folder)))
        self.minio = exits.enter_context(Minio(folder / "minio"))
        self.site = exits.enter_context(video_site(folder / "site", HEAD))
        exits.callback(self._kill_all)
        self._start_node(
            [],
            *("--head", f"--node-ip-address={HEAD}", "--include-dashboard=false"),
            f"--temp-dir={self.disk}/ray",
        )
        self.start_worker_node()

    def _connect(self, exits):
        command = ["unshare", "--net", "--mount", "sh", "-c", "echo; exec sleep infinity"]
        self._keeper = exits.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        exits.callback(self._keeper.kill)
        self._keeper.stdout.readline()
        self._on_worker = ["nsenter", f"--target={self._keeper.pid}", "--net", "--mount"]
        _shell(f"ip link add head type veth peer name worker netns {self._keeper.pid}")
        _shell(f"mount -t tmpfs disk {self.disk}; mkdir {self.scratch}", self._on_worker)
        for link, address, prefix in [("head", HEAD, []), ("worker", WORKER, self._on_worker)]:
            _shell(
                f"ip link set lo up; ip addr add {address}/24 dev {link}; ip link set {link} up; "
                f"mount -t tmpfs -o size=16m scratch {self.scratch}",
                prefix,
            )
        exits.callback(_shell, f"umount --lazy {self.scratch}")

    def _environment(self, folder):
        # With no route to the hub, its client would try again for a minute.
        own = {"RAY_ADDRESS": f"{HEAD}:6379", "HF_HUB_OFFLINE": "1"}
        return client_environment(f"{HEAD}:9000") | quiet_environment(folder) | own

    def _start_node(self, prefix, *options):
        link = "worker" if prefix else "head"
        environment = os.environ | {"TMPDIR": str(self.scratch), "GLOO_SOCKET_IFNAME": link}
        del environment["RAY_ADDRESS"]
        start_node([*options, *_NODE_OPTIONS], environment, self._log, prefix)

    def start_worker_node(self):
        self._start_node(self._on_worker, f"--address={HEAD}:6379", f"--node-ip-address={WORKER}")

    def kill_worker_node(self):
        _kill(self.processes(self._keeper.pid))

    def processes(self, beside=None):
        """Those of both nodes, or of the one that holds a process."""
        namespaces = {
            _namespace(pid) for pid in ([beside] if beside else [self._keeper.pid, "self"])
        }
        ours = {
            os.getpid(),
            self._keeper.pid,
            *(parent.pid for parent in psutil.Process().parents()),
        }
        return [
            p
            for p in psutil.process_iter()
            if p.pid not in ours and _namespace(p.pid) in namespaces
        ]

    @contextmanager
    def full_scratch_disks(self):
        for prefix in ([], self._on_worker):
            _shell(f"cat /dev/zero >{self.scratch}/filler 2>/dev/null || true", prefix)
        yield
        for prefix in ([], self._on_worker):
            _shell(f"rm {self.scratch}/filler", prefix)

    def actionmine(self, *arguments):
        """Started on the head node."""
        command = [BIN / "actionmine", *map(str, arguments), "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def _kill_all(self):
        _kill(self.processes())


def _namespace(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()
    return None


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def two_nodes():
    if not is_isolated():
        raise RuntimeError(f"Run this under `{' '.join(ISOLATED)}`.")
    with ExitStack() as exits:
        # Short, for the paths of Ray's sockets.
        made = tempfile.TemporaryDirectory(prefix="two", dir="/tmp", ignore_cleanup_errors=True)
        yield TwoNodes(Path(exits.enter_context(made)), exits)
