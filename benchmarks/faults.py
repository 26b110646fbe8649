"""Faults during a scrape on two Ray nodes into MinIO: is every video there exactly once?

Usage: unshare -rnm python -m benchmarks.faults [--faults 54] [--seed 0]
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.measuring import describe_machine
from pipeline.media.encoders.description import describe_encoder
from pipeline.steps.scraping.encoding import VideoEncoder
from pipeline.steps.scraping.fetching import Fetched
from pipeline.store.features import list_shards, read_features
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store
from tests.samples import make_clip
from tests.tiny_encoders import save_tiny_clip
from tests.twonodes import TwoNodes, two_nodes

CLIPS = 8
_STALL_SECONDS = 240
_KILL_A_DOWNLOADER = "kill a downloader"
# Encoders with other numbers of threads round differently.
_TOLERANCE = 2e-3


class Report(NamedTuple):
    faults: dict[str, int]
    runs: int
    videos: int
    lost: int
    duplicated: int
    wrong_features: int
    committed_and_fetched_again: int


class Experiment:
    def __init__(self, nodes: TwoNodes, seed: int, videos_ahead: int = 100) -> None:
        self._nodes, self._random, self._videos_ahead = nodes, random.Random(seed), videos_ahead
        space = describe_encoder(save_tiny_clip(nodes.weights), 1)
        self.store = Store.open_for(nodes.minio.new_bucket("faults"), space)
        self._list = nodes.disk / "videos.csv"
        for clip in range(CLIPS):
            source = f"testsrc2=size=64x48:rate=25,hue=h={clip * 360 // CLIPS}"
            make_clip(nodes.site.folder / f"{clip}.mp4", 2 + clip / 4, source=source)
        rows = (f"v{n},{nodes.site.url}/v{n}/{n % CLIPS}.mp4\n" for n in range(100_000))
        self._list.write_text("id,url\n" + "".join(rows))
        self._driver: subprocess.Popen[str] | None = None
        self._runs = self._videos = 0
        self._node_is_down = False
        self._committed_at: dict[str, float] = {}
        self._faults: dict[str, Callable[[], bool]] = {
            "kill an encoder": lambda: self._kill_worker("Encode"),
            _KILL_A_DOWNLOADER: lambda: self._kill_worker("Download"),
            "kill the driver": self._kill_driver,
            "kill a node": self._kill_node,
            "kill the S3 server": self._kill_s3,
            "fill the scratch disks": self._fill_disks,
        }

    def run(self, num_faults: int) -> Report:
        plan = [list(self._faults)[n % len(self._faults)] for n in range(num_faults)]
        self._random.shuffle(plan)
        for number, fault in enumerate(plan, 1):
            while not self._strike(fault):
                pass
            print(f"Fault {number} of {num_faults}: {fault}", file=sys.stderr)
        assert self._driver
        self._driver.communicate(timeout=10 * _STALL_SECONDS)
        self._scrape().communicate()
        return self._check(Counter(plan))

    def _scrape(self) -> subprocess.Popen[str]:
        self._revive_node()
        self._runs += 1
        return self._nodes.actionmine(
            *("scrape", self._list, "--store", self.store.storage.location, "--keep-videos"),
            *("--limit", self._videos, "--precision", "float32", "--shard-seconds", 1),
        )

    def _strike(self, fault: str) -> bool:
        """Waits for a new shard or request, so that each fault meets a scrape at work."""
        # The downloaders may be done and gone before the first shard is written.
        is_early = fault == _KILL_A_DOWNLOADER

        def progress() -> int:
            return len(self._nodes.site.requests if is_early else list_shards(self.store))

        before, deadline = progress(), time.monotonic() + _STALL_SECONDS
        while True:
            if self._driver is None or self._driver.poll() is not None:
                stored = Ledger.read(self.store).stored
                self._committed_at = dict.fromkeys(stored, time.monotonic()) | self._committed_at
                self._videos = max(self._videos, len(stored) + self._videos_ahead)
                self._driver, before = self._scrape(), progress()
            if progress() != before:
                break
            if time.monotonic() > deadline:
                raise TimeoutError(f"The scrape stood still for {_STALL_SECONDS} s.")
            time.sleep(0.3)
        time.sleep(0 if is_early else self._random.uniform(0, 1.5))
        return self._driver.poll() is None and self._faults[fault]()

    def _kill_worker(self, kind: str) -> bool:
        workers = []
        for process in self._nodes.processes():
            with suppress(psutil.Error):
                workers += [process] * (f"MapBatches({kind})" in " ".join(process.cmdline()))
        with suppress(IndexError, psutil.NoSuchProcess):
            self._random.choice(workers).kill()
            return True
        return False

    def _kill_driver(self) -> bool:
        assert self._driver
        self._driver.kill()
        self._driver.wait()
        return True

    def _kill_node(self) -> bool:
        """It stays away until the next run starts, or until it is to be killed again."""
        if self._node_is_down:
            self._revive_node()
            return False
        self._nodes.kill_worker_node()
        self._node_is_down = True
        return True

    def _revive_node(self) -> None:
        if self._node_is_down:
            self._nodes.start_worker_node()
            self._node_is_down = False

    def _kill_s3(self) -> bool:
        self._nodes.minio.kill()
        time.sleep(self._random.uniform(2, 8))
        self._nodes.minio.start()
        return True

    def _fill_disks(self) -> bool:
        with self._nodes.full_scratch_disks():
            time.sleep(self._random.uniform(1, 4))
        return True

    def _check(self, faults: Counter[str]) -> Report:
        def is_right(video: str, features: np.ndarray) -> bool:
            right = undisturbed[int(video[1:]) % CLIPS].features
            return right.shape == features.shape and np.allclose(right, features, 0, _TOLERANCE)

        encoder, clips = VideoEncoder(self.store.space, "float32"), self._nodes.site.folder
        undisturbed = [encoder.encode(Fetched("", f"{clips}/{n}.mp4")) for n in range(CLIPS)]
        # From the shards themselves, since the ledger would hide a duplicate.
        shards = list_shards(self.store)
        found = [row[:2] for shard in shards for row in read_features(self.store, shard)]
        counts = Counter(video for video, _ in found)
        fetched = [(r.target.split("/")[1], r.seconds) for r in self._nodes.site.requests]
        return Report(
            faults=dict(faults),
            runs=self._runs,
            videos=self._videos,
            lost=sum(f"v{n}" not in counts for n in range(self._videos)),
            duplicated=sum(count > 1 for count in counts.values()),
            wrong_features=sum(not is_right(*row) for row in found),
            committed_and_fetched_again=len(
                {video for video, at in fetched if at > self._committed_at.get(video, np.inf)}
            ),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=54)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with two_nodes() as nodes:
        report = Experiment(nodes, options.seed).run(options.faults)
    print(describe_machine())
    print(json.dumps(report._asdict(), indent=2))
    sys.exit(bool(report.lost or report.duplicated or report.wrong_features))


if __name__ == "__main__":
    main()
