import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from pipeline.messages.errors import ActionmineError
from pipeline.store import leases
from pipeline.store.features import list_shards
from pipeline.store.leases import Lease, holding
from pipeline.store.writer import ShardWriter
from tests.samples import failed

HOLDER = """
import sys, time
from pipeline.store.leases import holding
from pipeline.store.storage import open_storage
with holding(open_storage(sys.argv[1]), "scrape"):
    print(flush=True)
    time.sleep(60)
"""


@pytest.fixture
def elsewhere(monkeypatch):
    """Each holder seems to be on a machine of its own, and leases are short."""
    here, numbers = leases._this_process, iter(range(100))
    monkeypatch.setattr(leases, "EXPIRY_SECONDS", 1.5)
    monkeypatch.setattr(
        leases,
        "_this_process",
        lambda: here().model_copy(update={"process_table": str(next(numbers))}),
    )


def test_training_runs_beside_a_scrape_but_a_second_scrape_does_not(store):
    with holding(store.storage, "scrape"), holding(store.storage, "models"):
        with pytest.raises(ActionmineError, match=r"process \d+ on .* holds the scrape lease"):
            Lease(store.storage, "scrape").acquire()
        assert store.storage.names("leases") == ["models.json", "scrape.json"]
    assert store.storage.names("leases") == []


def test_of_many_that_start_at_once_one_gets_the_lease(store, monkeypatch):
    monkeypatch.setattr(leases, "EXPIRY_SECONDS", 0.3)

    def gets_it(_):
        with suppress(ActionmineError):
            Lease(store.storage, "scrape").acquire()
            return True
        return False

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(gets_it, range(8))) == 1
        dead = json.loads(store.storage.read("leases/scrape.json")) | {"started": 0}
        store.storage.put("leases/scrape.json", json.dumps(dead).encode())
        assert sum(threads.map(gets_it, range(8))) == 1


def test_a_killed_holder_on_this_host_frees_it_at_once(store, monkeypatch):
    command = [sys.executable, "-c", HOLDER, store.storage.location]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(ActionmineError, match=f"process {holder.pid} "):
            Lease(store.storage, "scrape").acquire()
        holder.kill()
    monkeypatch.setattr(leases, "say", pytest.fail)
    Lease(store.storage, "scrape").acquire()


def test_a_holder_on_another_host_keeps_it_by_renewing(store, elsewhere):
    with holding(store.storage, "scrape"), pytest.raises(ActionmineError, match="holds"):
        Lease(store.storage, "scrape").acquire()


def test_a_silent_holder_loses_it_and_can_commit_no_more(store, elsewhere, capsys):
    paused = Lease(store.storage, "scrape")
    paused.acquire()
    with holding(store.storage, "scrape") as lease:
        with pytest.raises(ActionmineError, match="taken over"), ShardWriter(store, paused) as late:
            late.add(failed("a", "gone").to_table(8))
        lease.renew()
    assert "Waiting up to" in capsys.readouterr().err
    assert list_shards(store) == []


@pytest.mark.parametrize("hours", [-5, 5])
def test_a_wrong_clock_steals_no_live_lease(store, elsewhere, monkeypatch, hours):
    def clock():
        is_thief = threading.current_thread() is threading.main_thread()
        return datetime.now(UTC) + timedelta(hours=hours * is_thief)

    with holding(store.storage, "scrape"):
        monkeypatch.setattr(leases, "now", clock)
        with pytest.raises(ActionmineError, match="holds"):
            Lease(store.storage, "scrape").acquire()


def test_a_step_of_the_clock_steals_no_lease_on_this_host(store, monkeypatch):
    monkeypatch.setattr(leases, "EXPIRY_SECONDS", 1.5)
    with holding(store.storage, "scrape"):
        monkeypatch.setattr(psutil.Process, "create_time", lambda _: 0.0)
        with pytest.raises(ActionmineError, match="holds"):
            Lease(store.storage, "scrape").acquire()
