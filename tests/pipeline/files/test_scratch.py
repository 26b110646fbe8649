import subprocess
import sys

from pipeline.files.paths import scratch_folder

OWNER = """
import sys, time
from pipeline.files.paths import scratch_folder
with scratch_folder(sys.argv[1]) as folder:
    print(folder.name, flush=True)
    time.sleep(60)
"""


def test_only_the_folders_of_dead_processes_are_swept(tmp_path):
    (tmp_path / "am-someone-elses").mkdir()
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], stdout=subprocess.PIPE) as owner:
        theirs = tmp_path / owner.stdout.readline().decode().strip()
        with scratch_folder(str(tmp_path)):
            assert theirs.is_dir()
        owner.kill()
    with scratch_folder(str(tmp_path)) as ours:
        assert {path.name for path in tmp_path.iterdir()} == {"am-someone-elses", ours.name}
