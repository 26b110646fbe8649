"""Learned classes, from the labels to an exported model."""

import json
import shutil
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from tensorboardX.proto.event_pb2 import Event

import actionmine
from actionmine import ActionmineError
from pipeline.store.classes import find_learned
from pipeline.store.models import find_trained_on, require_model
from pipeline.store.store import Store
from tests.drills import DRILLS, OPTIONS
from tests.samples import (
    CLASS_VECTORS,
    SPACE,
    add_shard,
    encoded,
    files_of,
    synthetic_store,
    synthetic_video,
)


@pytest.fixture
def copy(drills, tmp_path):
    return shutil.copytree(drills.store, tmp_path / "store")


@pytest.fixture
def exported(drills, tmp_path):
    actionmine.export_model(store=drills.store, output=tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def true_labels(seed):
    return [DRILLS[action["label"]] for action in synthetic_video(seed)[1]]


def labels_of(result):
    return [hit.label for hit in sorted(result.hits, key=lambda hit: (hit.video, hit.segment))]


def test_names_that_mean_nothing_are_learned_and_scored(drills, tmp_path):
    result, output = drills.result, tmp_path / "results.json"
    assert result.stage1.classes == ["drill 1", "drill 2"]
    held_out = {"annotations": drills.annotations, "subset": "validation"}
    actionmine.detect(store=drills.store, named=True, output=output, **held_out)
    average = actionmine.evaluate(output, **held_out).average
    assert average == pytest.approx(result.scores[result.current].named.average, abs=1e-3)
    assert average > 80
    assert "mAP with each model's own classes" in result.summary()
    made_with = json.loads(output.read_text())["made_with"]
    assert (made_with["model"], made_with["settings"]) == (result.current, {"named": True})
    assert made_with["learned_classes"] == ["drill 1", "drill 2"]


def test_without_the_flag_nothing_is_named_and_the_flag_is_suggested(cli, drills):
    outcome = cli("detect", "v6", "--store", drills.store, "--json")
    assert {found["label"] for found in outcome.json["results"]["v6"]} == {"action"}
    assert "--named would name" in outcome.err


def test_one_learned_name_finds_only_its_own_actions(drills):
    hits = actionmine.detect(["v6", "v7", "v8"], store=drills.store, classes="Drill_2").hits
    count = sum(true_labels(seed).count("drill 2") for seed in (6, 7, 8))
    assert 0 < count < 6
    assert [hit.label for hit in hits] == ["Drill_2"] * count


def test_a_new_name_mixes_with_a_learned_one(drills, copy, tmp_path, write):
    content = json.loads(drills.annotations.read_text())
    for video in content["database"].values():
        for action in video["annotations"]:
            action["label"] = action["label"].replace("drill 2", "action")
    actionmine.refresh(store=copy, annotations=write("one.json", content), **OPTIONS)
    np.savez(tmp_path / "new.npz", vault=CLASS_VECTORS["PoleVault"])
    options = {"store": copy, "named": True, "class_vectors": tmp_path / "new.npz"}
    truth = [label.replace("drill 2", "vault") for label in true_labels(8) + true_labels(9)]
    assert labels_of(actionmine.detect(["v8", "v9"], **options)) == truth


def test_names_that_text_cannot_tell_apart(cli, drills, monkeypatch):
    text = SimpleNamespace(embed=lambda texts: np.eye(8)[np.arange(len(texts)) % 8], logit_scale=9)
    monkeypatch.setattr("pipeline.steps.detection.naming.text_side_of", lambda _: text)
    command = ["detect", "v6", "--store", drills.store, "--classes"]
    assert "cannot tell phase A, phase B apart" in cli(*command, "phase A", "phase B", "golf").err
    with pytest.raises(ActionmineError, match="Text cannot tell drill 1, drill 2 apart"):
        actionmine.detect("v6", store=drills.store, classes=["drill 1", "drill 2"], text_only=True)
    assert "cannot tell" not in cli(*command, "走", "跳", "--text-only").err
    assert "cannot tell" not in cli(*command, "drill 1", "drill 2", "golf", "diving").err


def test_other_names_are_learned_again_without_training(drills, copy, tmp_path):
    again = {"store": copy, "annotations": drills.annotations, **OPTIONS}
    assert not actionmine.refresh(**again).changed
    again["annotations"] = tmp_path / "plays.json"
    again["annotations"].write_text(drills.annotations.read_text().replace("drill", "play"))
    due = [step.name for step in actionmine.refresh(dry_run=True, **again).plan if step.due]
    assert due == ["learn classes", "learn classes", "gate"]
    result = actionmine.refresh(**again)
    assert result.changed
    assert not result.stage1.trained
    assert result.scores[result.current].named.average > 80
    assert actionmine.load(copy).classes == ["play 1", "play 2"]


def test_a_video_that_only_the_probe_has_read_counts_as_seen(drills, copy, write, monkeypatch):
    monkeypatch.setattr("pipeline.steps.training.timeline.TimelineJob.is_due", lambda _: False)
    store = Store.open(copy)
    add_shard(store, encoded("late", synthetic_video(50)[0]))
    renamed = write("plays.json", drills.annotations.read_text().replace("drill", "play"))
    (done,) = actionmine.refresh(store=copy, annotations=renamed, min_new=9).rounds
    assert not done.train.trained
    assert "late" in find_trained_on(store, require_model(store, done.train.model))


def test_the_gate_rejects_a_model_whose_names_are_wrong(drills, copy, write):
    content = json.loads(drills.annotations.read_text())
    for video in content["database"].values():
        for action in video["annotations"] if video["subset"] == "training" else []:
            action["label"] = "drill 1" if "2" in action["label"] else "drill 2"
    swapped = write("swapped.json", content)
    gate = actionmine.refresh(store=copy, annotations=swapped, seed=1, **OPTIONS).gate
    assert (gate.outcome, gate.current) == ("rejected", drills.result.current)
    assert gate.named_gain.points < -50 < gate.gain.points
    assert "scores clearly lower" in gate.describe()


def test_a_model_with_newer_labels_wins_a_tie(drills, copy, write):
    content = json.loads(drills.annotations.read_text())
    content["database"]["v0"]["annotations"].append({"label": "drill 3", "segment": [8.5, 9.4]})
    actionmine.refresh(store=copy, annotations=write("more.json", content), **OPTIONS)
    assert "drill 3" in actionmine.load(copy).classes


def test_pseudo_labels_are_exported_with_a_class_and_a_confidence(drills, tmp_path):
    actionmine.export_labels(store=drills.store, output=tmp_path / "a.json", named=True)
    database = json.loads((tmp_path / "a.json").read_text())["database"]
    assert database
    for video, entry in database.items():
        best = entry["annotations"][0]
        truth = synthetic_video(int(video[1:]))[1]
        nearest = min(truth, key=lambda action: abs(action["segment"][0] - best["segment"][0]))
        assert best["label"] == DRILLS[nearest["label"]] == f"drill {best['label_id'] + 1}"
        assert 0.9 < best["class_score"] <= 1


def test_a_model_of_the_papers_recipe_learns_no_classes_and_a_lone_one_is_used(tmp_path):
    _, annotations = synthetic_store(tmp_path / "store", tmp_path)
    options = {
        "store": tmp_path / "store",
        "annotations": annotations,
        "preset": "small",
        "steps": 2,
    }
    assert actionmine.train(name="paper", recipe="paper", **options).classes == []
    assert actionmine.detect("v6", store=tmp_path / "store").model == "paper"
    with pytest.raises(actionmine.ActionmineError, match="this one has none"):
        actionmine.detect("v6", store=tmp_path / "store", named=True)
    assert actionmine.train(name="ours", **options).classes == list(CLASS_VECTORS)
    with pytest.raises(actionmine.ActionmineError, match="Choose one with --model: ours, paper"):
        actionmine.detect("v6", store=tmp_path / "store")


def test_an_exported_model_gives_the_same_on_another_store(drills, exported, tmp_path):
    synthetic_store(tmp_path / "other", tmp_path)
    expected = actionmine.detect("v9", store=drills.store, named=True)
    loaded = actionmine.load(tmp_path / "other", exported)
    for result in (
        actionmine.detect("v9", store=tmp_path / "other", model=exported, named=True),
        loaded.detect("v9"),
    ):
        assert (result.results, result.hits) == (expected.results, expected.hits)
    assert labels_of(expected) == true_labels(9)


def test_an_exported_model_is_refused_by_another_feature_space(drills, exported, tmp_path):
    Store.open_for(tmp_path / "s", Store.open(drills.store).space.model_copy(update={"stride": 8}))
    with pytest.raises(actionmine.ActionmineError, match="stride 4, not 8"):
        actionmine.detect(store=tmp_path / "s", model=exported)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[: len(data) // 2], "is cut off"),
        (lambda data: data[:5], "is cut off"),
        (lambda data: b"", "is cut off"),
        (lambda data: b"cos\nsystem\n(S'exit 1'\ntR.", "not a safetensors file"),
        (lambda data: safetensors.numpy.save({"w": np.ones(2)}), "not a model that"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum is wrong"),
        (lambda data: data.replace(b"drill 1", b"drill 3"), "checksum is wrong"),
        (lambda data: data.replace(b'format":"2"', b'format":"3"'), "Upgrade actionmine"),
    ],
)
def test_a_cut_or_foreign_file_is_refused(exported, change, message):
    exported.write_bytes(change(exported.read_bytes()))
    with pytest.raises(actionmine.ActionmineError, match=message):
        actionmine.load(exported)


def test_compare_shows_what_differs_and_changes_nothing(drills, copy):
    labeled = {"store": copy, "annotations": drills.annotations}
    actionmine.train(name="weak", preset="small", steps=2, depth=1, **labeled)
    before, good = files_of(copy), drills.result.stage1.model
    result = actionmine.compare([good, "weak"], **labeled)
    assert files_of(copy) == before
    assert result.differences == {
        "width": {good: 32, "weak": 64},
        "stem_blocks": {good: 2, "weak": 1},
        "steps": {good: 70, "weak": 2},
    }
    assert result.scores[good] == drills.result.scores[good]
    for gain in (result.gains["weak"], result.named_gains["weak"], result.hit_gains["weak"]):
        assert gain.interval[0] <= gain.points <= gain.interval[1]
        assert gain.points < 0
    with pytest.raises(actionmine.ActionmineError, match="it was trained on by"):
        actionmine.compare(holdout="training", **labeled)


def test_the_card_and_tensorboard_say_how_it_was_trained(drills):
    model = drills.result.stage1.model
    run = require_model(Store.open(drills.store), model).training
    assert (run.version, run.annotations) == (version("actionmine"), "drills.json")
    losses = {}
    for path in (drills.store / "tensorboard" / model).iterdir():
        data = path.read_bytes()
        while data:
            # A record is its length, a checksum, the event and another checksum.
            end = 12 + int.from_bytes(data[:8], "little")
            event, data = Event.FromString(data[12:end]), data[end + 4 :]
            for value in event.summary.value:
                if value.tag == "loss":
                    losses[event.step] = value.simple_value
    assert losses == pytest.approx(dict(run.losses), abs=1e-4)


def test_a_given_class_without_an_example_is_learned_from_the_pool(tmp_path, write):
    looks = dict(zip("abcdef", np.eye(8), strict=False))

    def video(seed, label):
        features, actions = synthetic_video(seed)
        features[:, :2] = 0
        for action in actions:
            first, end = (SPACE.grid.to_positions(np.array(action["segment"])) + 0.5).round()
            features[int(first) : int(end)] += (looks[label] + np.eye(8)[7]).astype(np.float16)
        return features, [action | {"label": label} for action in actions]

    videos = {f"{label}{n}": video(20 * n + ord(label), label) for label in looks for n in range(4)}
    add_shard(
        Store.open_for(tmp_path / "s", SPACE), *(encoded(v, x) for v, (x, _) in videos.items())
    )
    labeled = {f"{c}0": {"subset": "training", "annotations": videos[f"{c}0"][1]} for c in "abcde"}
    np.savez(tmp_path / "names.npz", **looks)
    result = actionmine.refresh(
        store=tmp_path / "s",
        annotations=write("labels.json", {"database": labeled}),
        class_vectors=tmp_path / "names.npz",
        width=16,
        steps=60,
        learning_rate=0.02,
    )
    store = Store.open(tmp_path / "s")
    learned = find_learned(store, require_model(store, result.current))
    assert (learned.names, learned.pool_names) == (list("abcde"), ["f"])
    found = actionmine.detect(["f1", "b1"], store=tmp_path / "s", named=True)
    assert [found.results[video][0]["label"] for video in ("f1", "b1")] == ["f", "b"]
    assert not actionmine.refresh(store=tmp_path / "s").changed
