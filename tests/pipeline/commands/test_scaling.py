import pytest
from PIL import Image

from pipeline.loop.holdout import Gain
from pipeline.research.scaling import ScalingResult
from pipeline.store.models import current_model, require_model
from tests.samples import files_of, synthetic_store


def test_each_size_gets_a_model_a_gain_and_a_place_in_the_plot(cli, tmp_path):
    store, annotations = synthetic_store(tmp_path / "store", tmp_path)
    shared = ["--store", tmp_path / "store", "--annotations", annotations, "--preset", "small"]
    shared += ["--steps", 8, "--rounds", 2, "--threshold", 0]
    plot = tmp_path / "plots" / "gain.PNG"
    before = files_of(tmp_path / "store")
    plan = cli("scaling", *shared, "--dry-run", "--json").json
    due = [step["name"] for step in plan["plan"] if step["due"]]
    assert {"stage 1", "stage 2, round 2, pool of 4", "control, round 2"} <= set(due)
    assert (list(plan["costs"]), files_of(tmp_path / "store")) == (due, before)

    result = cli("scaling", *shared, "--output", plot, "--json").json
    pools = result["pools"]
    assert [(pool["pool_size"], pool["steps"]) for pool in pools] == [(0, 16), (1, 16), (4, 16)]
    for pool in pools:
        run = require_model(store, pool["model"]).training
        assert (run.pseudo_labeled_videos, run.recipe.main_epochs) == (pool["pool_size"], 8)
        gain = pool["average"] - result["stage1_average"]
        assert pool["gain"]["points"] == pytest.approx(gain, abs=1e-3)
        for own in (pool["named"]["map"], pool["named"]["hits"]):
            assert own["gain"]["points"] == pytest.approx(own["average"] - own["stage1"], abs=1e-3)
    assert result["measure"] == "hits"
    assert "Nothing to do" in cli("scaling", *shared, "--dry-run").out
    assert Image.open(plot).format == "PNG"
    assert current_model(store) is None

    assert "from 1 to 4 videos" in cli("scaling", *shared).out
    last_round = cli("refresh", *shared, "--json").json["rounds"][-1]["train"]
    assert (last_round["model"], last_round["trained"]) == (pools[-1]["model"], False)

    for points, words in [(-1, "The control wins"), (1, "beats the control by +1.0")]:
        gain = Gain(points=points, interval=(-2, 2))
        assert words in ScalingResult(**result | {"over_control": gain}).summary()
