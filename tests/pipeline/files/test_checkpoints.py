import argparse
import collections
import functools
import os
import sys
import zipfile

import numpy as np
import pytest
import torch

from pipeline.files.checkpoints import read_checkpoint
from pipeline.messages.errors import ActionmineError


class Call:
    """Unpickled the usual way, this calls the function."""

    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


@pytest.fixture
def file(tmp_path):
    return tmp_path / "epoch_001.pth.tar"


def test_foreign_objects_do_not_keep_the_weights_from_loading(file):
    model = torch.nn.Linear(3, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    foreign = [
        np.float64(0.5),
        np.arange(3),
        argparse.Namespace(lr=0.1),
        collections.defaultdict(list, losses=[1.0]),
        collections.deque([1, 2]),
        functools.partial(max, 1),
        file,
    ]
    states = {"optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
    torch.save({"model": model.state_dict(), "epoch": 7, "foreign": foreign, **states}, file)
    allowed = set(torch.serialization.get_safe_globals())

    content = read_checkpoint(file)

    torch.testing.assert_close(content["model"], model.state_dict(), rtol=0, atol=0)
    assert content["epoch"] == 7
    assert set(torch.serialization.get_safe_globals()) == allowed


def test_a_configuration_becomes_a_dict_and_its_module_is_not_imported(file, tmp_path, monkeypatch):
    (tmp_path / "foreign_config.py").write_text("class Node(dict): pass")
    monkeypatch.syspath_prepend(tmp_path)
    node = __import__("foreign_config").Node
    config = node(train=node(lr=0.1))
    config.frozen = True
    torch.save({"config": config}, file)
    del sys.modules["foreign_config"]

    assert read_checkpoint(file) == {"config": {"train": {"lr": 0.1}}}
    assert "foreign_config" not in sys.modules


def test_a_pickled_call_is_not_made(file, tmp_path):
    marker = tmp_path / "marker"
    torch.save({"bias": torch.ones(2), "extra": Call(exec, f"open({str(marker)!r}, 'w')")}, file)

    assert read_checkpoint(file)["bias"].tolist() == [1, 1]
    assert not marker.exists()
    torch.load(file, weights_only=False)
    assert marker.exists(), "the payload must work for this test to mean anything"


@pytest.mark.parametrize("as_zip", [True, False])
def test_a_call_to_the_operating_system_is_refused(file, tmp_path, as_zip):
    marker = tmp_path / "marker"
    torch.save(Call(os.mkdir, str(marker)), file, _use_new_zipfile_serialization=as_zip)

    with pytest.raises(ActionmineError, match="without running code"):
        read_checkpoint(file)
    assert not marker.exists()


def test_a_missing_file_is_named(file):
    with pytest.raises(ActionmineError, match=f"no checkpoint file .*{file.name}"):
        read_checkpoint(file)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_refused(file, share):
    torch.save({"bias": torch.ones(1000)}, file)
    os.truncate(file, int(file.stat().st_size * share))
    with pytest.raises(ActionmineError, match="cut short"):
        read_checkpoint(file)


@pytest.mark.parametrize("content", [b"<html>Quota exceeded</html>", b"cannot\nbe found\n"])
def test_an_error_page_is_refused(file, content):
    file.write_bytes(content)
    with pytest.raises(ActionmineError, match="not a PyTorch checkpoint"):
        read_checkpoint(file)


def test_another_kind_of_archive_is_refused(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("notes/readme.txt", "weights elsewhere")
    with pytest.raises(ActionmineError, match="not a PyTorch checkpoint"):
        read_checkpoint(file)


def test_actionformers_checkpoint_loads(data):
    content = read_checkpoint(data / "actionformer" / "epoch_035.pth.tar")
    assert content["state_dict_ema"]
    assert content["state_dict_ema"].keys() == content["state_dict"].keys()
