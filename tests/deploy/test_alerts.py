"""The alerts under promtool, on made-up hours of one exporter."""

import re
import subprocess

import pytest
import yaml

import actionmine
from pipeline.store.store import Store
from tests.conftest import require_program
from tests.samples import SPACE

DOWNLOADS = 'stage_videos_total{stage="download"}'
SCRAPING, BACKLOG = 'running{command="scrape"}', 'backlog_videos{step="scrape"}'
THROTTLED = 'paused_sites{reason="throttled"}'
GONE, NETWORK = 'failures_total{reason="gone"}', 'failures_total{reason="network"}'
REFRESHED = 'last_success_timestamp_seconds{command="refresh"}'
# Series in promtool's notation, a value a minute. The alerts are read after an hour.
HEALTHY = {
    DOWNLOADS: "0+10x60",
    'stage_videos_total{stage="encode"}': "0x60",
    'stage_videos_total{stage="train"}': "0x60",
    SCRAPING: "1x60",
    'running{command="train"}': "0x60",
    BACKLOG: "5000x60",
    THROTTLED: "0x60",
    GONE: "0+2x60",
    NETWORK: "0+0.2x60",
    REFRESHED: "0x60",
    'last_refresh{outcome="failed"}': "0x60",
    "model_rejected": "0x60",
    "store_up": "1x60",
    "store_read_timestamp_seconds": "0+60x60",
}
NO_WORK = {DOWNLOADS: "9x60", GONE: "0x60", NETWORK: "0x60"}
IDLE = NO_WORK | {SCRAPING: "0x60", BACKLOG: "0x60"}
CASES = {
    "healthy": ({}, None),
    "idle": (IDLE, None),
    "just started": (NO_WORK | {SCRAPING: "0x54 1x5", BACKLOG: "0x54 9x5"}, None),
    "scrape stalled": (NO_WORK, "Stalled"),
    "training stalled": ({'running{command="train"}': "1x60"}, "Stalled"),
    "scrape killed": (NO_WORK | {SCRAPING: "1x10 0x49"}, "ScrapeStopped"),
    "one pause": ({THROTTLED: "0x50 1x2 0x6"}, None),
    "throttled": (NO_WORK | {THROTTLED: "1x60"}, "Throttled"),
    "network faults": ({NETWORK: "0x30 0+3x30"}, "FailureSpike"),
    "nearly all gone": ({GONE: "0+9x60"}, "FailureSpike"),
    "stale": (IDLE | {REFRESHED: "-200000x60"}, "RefreshStale"),
    "old but at work": ({REFRESHED: "-200000x60"}, None),
    "failed": ({'last_refresh{outcome="failed"}': "0x50 1x9"}, "RefreshFailed"),
    "rejected": ({"model_rejected": "1x60"}, "ModelRejected"),
    "store unreadable": ({"store_up": "0x60"}, "Blind"),
    "store hangs": ({"store_read_timestamp_seconds": "0x60"}, "Blind"),
}


@pytest.mark.parametrize(("changes", "alert"), CASES.values(), ids=CASES)
def test_just_this_alert_fires(deploy, write, changes, alert):
    require_program("promtool")
    series = [
        {"series": f"actionmine_{name}", "values": values}
        for name, values in (HEALTHY | changes).items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "60m",
        "exp_samples": [{"labels": f'{{alertname="Actionmine{alert}"}}', "value": 1}] * bool(alert),
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    suite = {"rule_files": [str(deploy / "prometheus" / "alerts.yml")], "tests": [case]}
    subprocess.run(["promtool", "test", "rules", write("case.yml", yaml.dump(suite))], check=True)


def test_every_alert_has_a_case_and_reads_metrics_that_exist(deploy, tmp_path):
    text = (deploy / "prometheus" / "alerts.yml").read_text()
    (group,) = yaml.safe_load(text)["groups"]
    tested = {f"Actionmine{alert}" for _, alert in CASES.values() if alert}
    assert {rule["alert"] for rule in group["rules"]} == tested
    Store.open_for(tmp_path, SPACE)
    exported = actionmine.metrics(store=tmp_path, once=True).samples.keys()
    assert {f"actionmine_{name}" for name in HEALTHY} <= exported
    assert set(re.findall(r"actionmine_\w+", text)) <= {name.split("{")[0] for name in exported}
