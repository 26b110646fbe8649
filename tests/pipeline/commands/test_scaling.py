import pytest
from PIL import Image

from pipeline.store.models import current_model, require_model
from tests.samples import synthetic_store


def test_each_size_gets_a_model_a_gain_and_a_place_in_the_plot(cli, tmp_path):
    store, annotations = synthetic_store(tmp_path / "store", tmp_path)
    shared = ["--store", tmp_path / "store", "--annotations", annotations, "--preset", "small"]
    shared += ["--steps", 8, "--rounds", 2, "--threshold", 0]
    plot = tmp_path / "plots" / "gain.PNG"
    result = cli("scaling", *shared, "--output", plot, "--json").json
    pools = result["pools"]
    assert [(pool["pool_size"], pool["steps"]) for pool in pools] == [(0, 16), (1, 16), (4, 16)]
    for pool in pools:
        run = require_model(store, pool["model"]).training
        assert (run.pseudo_labeled_videos, run.recipe.main_epochs) == (pool["pool_size"], 8)
        gain = pool["average"] - result["stage1_average"]
        assert pool["gain"]["points"] == pytest.approx(gain, abs=1e-3)
    assert Image.open(plot).format == "PNG"
    assert current_model(store) is None

    assert "from 1 to 4 videos" in cli("scaling", *shared).out
    last_round = cli("refresh", *shared, "--json").json["rounds"][-1]["train"]
    assert (last_round["model"], last_round["trained"]) == (pools[-1]["model"], False)
