import subprocess
from pathlib import Path

import pytest
import yaml

from tests.conftest import require_program


@pytest.fixture(scope="session")
def deploy():
    return Path(__file__).resolve().parents[2] / "deploy"


@pytest.fixture(scope="session")
def manifests(deploy):
    """What kustomize builds, by kind."""
    require_program("kustomize")
    folders = deploy / "kubernetes", deploy / "kubernetes" / "job"
    built = (subprocess.check_output(["kustomize", "build", folder]) for folder in folders)
    return {found["kind"]: found for text in built for found in yaml.safe_load_all(text)}
