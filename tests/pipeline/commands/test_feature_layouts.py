"""Features as extractors write them."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import actionmine
from actionmine import ActionmineError
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store
from tests.samples import add_random_model

FEATURES = {
    video: np.random.default_rng(length).normal(size=(length, 8)).astype(np.float16).astype(float)
    for video, length in [("a", 6), ("b_1", 9)]
}


def streams(pattern):
    def save(video, features):
        for stream, half in zip(["rgb", "flow"], np.hsplit(features, 2), strict=True):
            path = Path(pattern.format(video=video, stream=stream))
            path.parent.mkdir(exist_ok=True)
            np.save(path, half)

    return save


def with_side_files(video, features):
    np.save(f"{video}_clip", features)
    np.save(f"{video}_fps", 25.0)
    np.save(f"{video}_timestamps_ms", np.arange(len(features)))
    Path("labels.csv").write_text("video,start,end")


def table(header, separator=",", decimal=".", numbered=False):
    def save(video, features):
        rows = [[number] * numbered + row for number, row in enumerate(features.tolist())]
        lines = [separator.join(str(x).replace(".", decimal) for x in row) for row in rows]
        Path(f"{video}.csv").write_text("\n".join([header, *lines]))

    return save


LAYOUTS = {
    "two streams": streams("{video}_{stream}.npy"),
    "two folders": streams("{stream}/{video}.npy"),
    "side files": with_side_files,
    "tensors": lambda video, x: torch.save(torch.tensor(x), f"{video}.pt"),
    "named tensors": lambda video, x: torch.save({"feats": torch.tensor(x)}, f"{video}.pth"),
    "ten crops": lambda video, x: np.save(video, np.stack([x - 1, x + 1] * 5, axis=1)),
    "channels first": lambda video, x: np.save(video, x.T),
    "csv": table(""),
    "csv with a header": table("My features\n\nframe;a;b;c;d;e;f;g;h", ";", ",", numbered=True),
    "csv of R": table("a,b,c,d,e,f,g,h", numbered=True),
    "csv of pandas": table(",0,1,2,3,4,5,6,7", numbered=True),
}


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    (tmp_path / "features").mkdir()
    monkeypatch.chdir(tmp_path / "features")


def load(stride=4, **options):
    actionmine.import_features(".", store="../store", fps=30, window=16, stride=stride, **options)
    store = Store.open("../store")
    ledger = Ledger.read(store)
    return {video.id: video.features for video in ledger.stream_features(store, ledger.stored)}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_features(layout):
    for video, features in FEATURES.items():
        LAYOUTS[layout](video, features)
    if layout == "channels first":
        with pytest.raises(ActionmineError, match="--channels-first"):
            load()
    np.testing.assert_equal(load(channels_first=layout == "channels first"), FEATURES)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b,c\n1,2,\n3,4,", "line 2 has 2 numbers, not 3"), ("1,2\n3,n/a", "'n/a' is not a number")],
)
def test_a_fault_in_a_table_is_named(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(ActionmineError, match=message):
        load()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize("name", ["a.pkl", "a.pt"])
def test_a_pickle_is_never_run(name):
    Path(name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ActionmineError, match=r"run(ning)? code"):
        load()
    assert not Path("sprung").exists()


def test_a_wrong_stride_shows_against_the_annotated_lengths(write):
    np.save("a", np.random.default_rng(0).normal(size=(222, 8)))
    load(stride=16)
    add_random_model(Store.open("../store"))
    entry = {"duration": 30, "annotations": [{"segment": [10, 14]}]}
    options = {"store": "../store", "annotations": write("a.json", {"database": {"a": entry}})}
    for command, more in [("train", {"name": "m"}), ("detect", {"model": "random"})]:
        with pytest.raises(ActionmineError, match=r"3\.9 times as long .* with --stride 4\."):
            getattr(actionmine, command)(**options, **more)
