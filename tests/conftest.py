import json
import os
import shutil
import uuid
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from hypothesis import settings

from pipeline.engines.local import LocalEngine
from pipeline.engines.ray.engine import RayEngine
from pipeline.hardware.resources import Node, this_machine
from tests.s3server import Minio, client_environment, free_port
from tests.sites import video_site

_USERS_SETTINGS = (
    "AWS_",
    "RAY_",
    "GOOGLE_",
    "GEMINI_",
    "ACTIONMINE_CONFIG",
    "ACTIONMINE_GPUS",
    "ACTIONMINE_CPUS",
    "ACTIONMINE_SINGLE_RUN",
)

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(name):
    if not shutil.which(name):
        pytest.skip(f"no `{name}` on the PATH: see docs/development.md")


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data, which is not part of the repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ACTIONMINE_TEST_DATA", default))
    if not folder.is_dir():
        unavailable(f"no test data at {folder}: set ACTIONMINE_TEST_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """No test may reach the cluster, the S3 account or the logs of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(_USERS_SETTINGS)]:
            patch.delenv(name)
        for name, value in {
            **client_environment(f"127.0.0.1:{free_port()}"),
            "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{free_port()}",
            # Tests run side by side: no thread may spin, and Ray's workers must not yield to them.
            "OMP_WAIT_POLICY": "PASSIVE",
            "RAY_worker_niceness": "0",
            "ACTIONMINE_CACHE": str(tmp_path_factory.mktemp("cache")),
            "XDG_STATE_HOME": str(tmp_path_factory.mktemp("logs")),
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session", autouse=True)
def one_core():
    """Tests run side by side, and torch's threads slow each other down badly on shared cores."""
    with pytest.MonkeyPatch.context() as patch:
        all_cores = LocalEngine.nodes
        patch.setattr(LocalEngine, "nodes", lambda _: [Node(1, min(this_machine().gpus, 1))])
        yield all_cores


@pytest.fixture(autouse=True)
def no_ray_unless_marked(request, monkeypatch, one_core):
    """This also checks that bad input is refused before Ray starts."""
    if request.node.get_closest_marker("ray"):
        monkeypatch.setattr(LocalEngine, "nodes", one_core)
    else:
        monkeypatch.setattr(RayEngine, "running", lambda _: pytest.fail("Ray was started"))
        monkeypatch.setattr("pipeline.engines.choice.this_machine", lambda: Node(1, 0))


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """No test gets the features that `detect` has kept in another."""
    monkeypatch.setenv("ACTIONMINE_CACHE", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture(autouse=True)
def no_speed_trials(monkeypatch):
    """A dry run would measure for seconds, and fetch the default encoder to do so."""
    trial = SimpleNamespace(step_seconds=lambda *_: 1, pass_seconds=lambda _: 1e-3, model_bytes=1)
    trial.timeline_seconds = lambda *_: 1
    monkeypatch.setattr("pipeline.loop.estimate.Estimator._trial", trial)
    monkeypatch.setattr("pipeline.loop.estimate.Estimator._measure_scraping", lambda *_: 1)


@pytest.fixture(autouse=True)
def no_extra_streams(monkeypatch):
    """A refresh without --encoder would add motion and layout to each tiny store."""
    monkeypatch.setattr("pipeline.loop.stream_choice.StreamChooser._choose_beside", lambda _: None)


@pytest.fixture(scope="session")
def minio(tmp_path_factory, own_environment):
    require_program("minio")
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio):
    return minio.new_bucket(uuid.uuid4().hex)


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    """For a store of either kind."""
    return f"{request.getfixturevalue('bucket') if request.param == 's3' else tmp_path}/my store"


@pytest.fixture
def site(tmp_path):
    """Serves the test's folder."""
    with video_site(tmp_path) as served:
        yield served


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""
    from pipeline.commands.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes or JSON to a file and gives its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold a time, as in an archive, and both processes must collect the same names."""
    return argname if isinstance(val, bytes) else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
