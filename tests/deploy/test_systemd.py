import re
import shlex
import subprocess
import sys
import urllib.request

import pytest

import actionmine
from tests.conftest import require_program
from tests.samples import synthetic_store


@pytest.fixture
def units(deploy, tmp_path, write):
    """With this machine's paths."""
    store, annotations = synthetic_store(tmp_path / "store", tmp_path)
    settings = f"store = '{store.storage.location}'\nannotations = '{annotations}'\n"
    write("actionmine.toml", f"{settings}preset = 'small'\nsteps = 1\nport = 0")
    texts = {unit.name: unit.read_text() for unit in (deploy / "systemd").iterdir()}
    for theirs, ours in {"/opt/actionmine/.venv": sys.prefix, "/etc/actionmine": tmp_path}.items():
        texts = {name: text.replace(theirs, str(ours)) for name, text in texts.items()}
    return {name: write(name, text) for name, text in texts.items()}


def command_of(unit):
    return shlex.split(re.search("^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1])


def test_systemd_accepts_the_units(units):
    require_program("systemd-analyze")
    verdict = subprocess.run(["systemd-analyze", "verify", *units.values()], capture_output=True)
    assert (verdict.returncode, b"actionmine" in verdict.stderr) == (0, False), verdict.stderr


def test_the_timers_command_refreshes(units, cli, tmp_path):
    assert cli(*command_of(units["actionmine-refresh.service"])[1:]).status == 0
    assert actionmine.status(store=tmp_path / "store").last_refresh.gate == "promoted"


def test_the_exporters_command_serves_until_it_is_stopped(units):
    command = command_of(units["actionmine-metrics.service"])
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as exporter:
        try:
            url = exporter.stderr.readline().split()[-1]
            while b'actionmine_store_videos{state="ok"} 12.0' not in direct.open(url).read():
                assert exporter.poll() is None
        finally:
            exporter.terminate()
    assert exporter.returncode == 0
