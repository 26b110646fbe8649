"""`ray start`, with token authentication and without its calls to the outside."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pipeline.files.paths import scratch_folder
from tests.s3server import free_port

BIN = Path(sys.executable).parent
_OPTIONS = ["--block", "--object-store-memory=200000000"]


def quiet_environment(home):
    # With this file in its home, Ray does not ask the metadata services which cloud it is on.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "XDG_STATE_HOME": str(home / "logs"),
        "NO_PROXY": "*",
        "no_proxy": "*",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
        # So that Ray's processes can still be found by their home.
        "SPT_NOENV": "1",
    }


def start_node(options, environment, log, prefix=()):
    with log.open("w") as output:
        node = subprocess.Popen(
            [*prefix, BIN / "ray", "start", *_OPTIONS, *options],
            env=environment | {"PYTHONUNBUFFERED": "1"},
            stdout=output,
            stderr=output,
        )
    while "runtime started" not in log.read_text():
        if node.poll() is not None:
            raise RuntimeError(log.read_text())
        time.sleep(0.2)


@contextmanager
def loopback_head(folder, *options):
    """Gives the head's address, and the environment in which to reach it."""
    # Short, for the paths of Ray's sockets.
    with scratch_folder("/tmp") as home:
        environment = os.environ | quiet_environment(home)
        environment |= {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            # Otherwise Ray finds its address through a public one.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        port = free_port()
        options = [*options, "--head", "--node-ip-address=127.0.0.1", f"--temp-dir={home}"]
        options += [f"--port={port}", f"--ray-client-server-port={free_port()}"]
        options += [f"--dashboard-agent-listen-port={free_port()}"]
        try:
            start_node(options, environment, home / "ray.log", ["env", "-C", folder])
            yield f"127.0.0.1:{port}", environment
        finally:
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if process.environ().get("HOME") == str(home):
                        process.kill()
