"""From an empty cluster to a second refresh, with the manifests' commands, on real videos."""

import json
import math
import shlex
import shutil
import threading
from contextlib import suppress

import pytest

import actionmine
from pipeline.store.features import list_shards
from pipeline.store.history import find_run, list_runs
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store
from tests.conftest import require_program
from tests.deploy.rig import monitoring, ray_head, wait_for
from tests.sites import video_site
from tests.tiny_encoders import save_tiny_clip

pytestmark = [pytest.mark.ray, pytest.mark.timeout(1500)]


class Operator:
    def __init__(self, head, site, folder, location):
        self.head, self.site, self.folder, self.location = head, site, folder, location

    def list_videos(self, count):
        annotated = json.loads((self.site.folder / "annotations.json").read_text())["database"]
        files = sorted(self.site.folder.rglob("*.mp4"), key=lambda f: (f.stem not in annotated, f))
        rows = (f"{file.stem},{self.site.url}/{file.name}\n" for file in files[:count])
        (self.folder / "videos.csv").write_text("id,url\n" + "".join(rows))

    def run(self, entrypoint, *options):
        done = self.head.job("submit", *options, "--", *shlex.split(entrypoint))
        assert done.returncode == 0, done.stdout
        return done.stdout

    @property
    def store(self):
        return Store.find(self.location)

    def fetched(self):
        return {name.removesuffix(".mp4") for name in self.site.asked_for()}


@pytest.fixture
def operator(deploy, data, bucket, tmp_path):
    require_program("prometheus")
    folder = tmp_path / "work"
    shutil.copytree(deploy.parent / "jobs", folder / "jobs")
    (tmp_path / "site").mkdir()
    for file in [*(data / "reels").rglob("*.mp4"), data / "reels" / "annotations.json"]:
        (tmp_path / "site" / file.name).symlink_to(file)
    (folder / "actionmine.toml").write_text(f"""
        store = "{bucket}/store"
        sources = ["videos.csv"]
        videos = ["videos.csv"]
        annotations = "{data}/reels/annotations.json"
        encoder = "{save_tiny_clip(tmp_path / "clip")}"
        frame-step = 8
        shard-seconds = 1
        preset = "small"
        steps = 4
        threshold = 0
        interval = 2

        [refresh]
        engine = "local"
    """)
    with ray_head(folder) as head, video_site(tmp_path / "site") as site:
        yield Operator(head, site, folder, f"{bucket}/store")


def panel_queries(deploy, instance):
    panels = json.loads((deploy / "grafana/dashboards/actionmine.json").read_text())["panels"]
    return {
        (panel["title"], target["refId"]): (
            target["expr"].replace("$instance", instance).replace("$window", "15m")
        )
        for panel in panels
        for target in panel.get("targets", [])
    }


def test_jobs_fill_a_store_while_prometheus_watches(operator, deploy, manifests, tmp_path):
    (exporter,) = manifests["Deployment"]["spec"]["template"]["spec"]["containers"]
    settings = operator.folder / "actionmine.toml"
    with monitoring(deploy, tmp_path, exporter["command"], settings) as (prometheus, instance):
        queries = panel_queries(deploy, instance)
        a_bare_job_is_watched_and_stopped(operator, prometheus, queries)
        a_job_goes_on_from_there(operator, manifests["RayJob"]["spec"]["entrypoint"])
        tick = manifests["RayCronJob"]["spec"]["jobTemplate"]["entrypoint"]
        a_second_refresh_does_only_the_new_work(operator, tick)
        failed_runs_are_failed_jobs(operator)
        the_figures_outlive_the_jobs(operator, prometheus, queries)


def a_bare_job_is_watched_and_stopped(operator, prometheus, queries):
    def answer(title):
        with suppress(OSError):
            return prometheus.values(queries[title, "A"])
        return {}

    operator.list_videos(30)
    stopped = threading.Event()

    def hold_the_last_videos(_):
        """So that the job is still at work when it is looked at and stopped."""
        if len(operator.site.asked_for()) > 24:
            stopped.wait(300)

    operator.site.rule = hold_the_last_videos
    submitted = operator.head.job("submit", "--submission-id=a", "--no-wait", "jobs/scrape.py")
    assert submitted.returncode == 0, submitted.stdout
    wait_for(lambda: answer("How fast are shards landing?").get("write", 0) > 0)
    wait_for(lambda: answer("When will it finish?")[""] > 0)
    assert answer("Which stage is the bottleneck?").keys() <= {"download", "encode"}
    assert prometheus.values("actionmine_running")["scrape"] == 1
    assert [panel for panel, query in queries.items() if not prometheus.values(query)] == []
    operator.head.job("stop", "a")
    stopped.set()
    assert operator.head.status_of("a") == "STOPPED"


def a_job_goes_on_from_there(operator, entrypoint):
    stored = Ledger.read(operator.store).stored.keys()
    assert 0 < len(stored) < 30
    operator.site.requests.clear()
    assert f"Encoded {30 - len(stored)} of 30 videos" in operator.run(entrypoint, "--working-dir=.")
    assert operator.fetched().isdisjoint(stored)


def a_second_refresh_does_only_the_new_work(operator, entrypoint):
    operator.run(entrypoint)
    old_shards = list_shards(operator.store)
    operator.list_videos(40)
    operator.site.requests.clear()
    operator.run(entrypoint)
    first, second = (find_run(operator.store, name) for name in list_runs(operator.store))
    assert (first.encoded, [model[:6] for model in first.trained]) == (0, ["stage1", "stage2"])
    assert (second.encoded, [model[:6] for model in second.trained]) == (10, ["stage2"])
    assert len(operator.fetched()) == 10
    assert second.labeled_shards == len(list_shards(operator.store)) - len(old_shards)


def failed_runs_are_failed_jobs(operator):
    named = json.dumps({"env_vars": {"ACTIONMINE_CONFIG": "absent.toml"}})
    for words, message in [
        (["--", "jobs/label.py", "--model", "absent"], "no model 'absent'"),
        ([f"--runtime-env-json={named}", "jobs/train.py"], "absent.toml: No such file"),
    ]:
        done = operator.head.job("submit", *words)
        assert (done.returncode, message in done.stdout) == (1, True), done.stdout
    stranger = operator.head.job("submit", "jobs/scrape.py", RAY_AUTH_TOKEN="0" * 64)
    assert (stranger.returncode, "token" in stranger.stdout) == (1, True), stranger.stdout


def the_figures_outlive_the_jobs(operator, prometheus, queries):
    status = actionmine.status(store=operator.location)
    assert status.videos == {"ok": 40}
    wait_for(lambda: prometheus.values("actionmine_store_videos")["ok"] == 40)
    wait_for(lambda: not any(prometheus.values("actionmine_running").values()))
    videos = prometheus.values("actionmine_stage_videos_total")
    assert (videos["write"], videos["train"]) == (40, 3 * 4 * 4)
    assert min(videos["download"], videos["encode"]) >= 40
    assert videos["label"] >= 16
    assert prometheus.values("actionmine_stage_shards_total")["write"] == status.shards
    seconds = prometheus.values("actionmine_stage_video_seconds_total")["write"]
    assert seconds == pytest.approx(status.video_seconds)
    unknown = {
        title
        for (title, _), query in queries.items()
        if any(map(math.isnan, prometheus.values(query).values()))
    }
    assert unknown == {"When will it finish?"}
