"""`ray start`, with token authentication and without its calls to the outside."""

import secrets
import subprocess
import sys
import time
from pathlib import Path

BIN = Path(sys.executable).parent
_OPTIONS = ["--block", "--num-gpus=0", "--object-store-memory=200000000"]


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
