"""The Dockerfile's own steps, as far as they run without Docker."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

from tests.conftest import unavailable


def test_the_copied_files_are_enough_to_install_and_run_it(deploy, tmp_path):
    root = deploy.parent
    uv = shutil.which("uv") or shutil.which("uv", path=root / ".tools/uv/bin")
    if not uv:
        unavailable("needs uv")
    allowed = {line.strip("!/") for line in (root / ".dockerignore").read_text().split()}
    environment = os.environ | {"UV_PYTHON": sys.executable, "UV_PROJECT_ENVIRONMENT": ".venv"}
    lines = (deploy / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    steps = [shlex.split(line) for line in lines if line.startswith(("COPY", "RUN uv", "USER"))]
    for instruction, *words in steps:
        if instruction == "COPY":
            for name in words[:-1]:
                assert name in allowed
                copy = shutil.copytree if (root / name).is_dir() else shutil.copy
                copy(root / name, tmp_path / words[-1])
        elif instruction == "RUN":
            command = [uv, *words[1:], "--dry-run"]
            plan = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
            assert (b"+ torch==" in plan.stderr, b"+ pytest" in plan.stderr) == (True, False), plan
    assert steps[-1] == ["USER", "10001"]

    subprocess.run([uv, "build", "--wheel", "-q"], cwd=tmp_path, env=environment, check=True)
    (wheel,) = tmp_path.glob("dist/*.whl")
    sources = (path for path in root.glob("pipeline/**/*.*") if path.suffix != ".pyc")
    assert {str(p.relative_to(root)) for p in sources} <= set(zipfile.ZipFile(wheel).namelist())
    assert all(os.access(job, os.X_OK) for job in tmp_path.glob("jobs/*.py"))


def test_the_image_asks_for_the_gpus_decoder(deploy):
    found = re.search(r"NVIDIA_DRIVER_CAPABILITIES=(\S+)", (deploy / "Dockerfile").read_text())
    assert {"compute", "video"} <= set(found[1].split(","))
