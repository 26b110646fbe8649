"""A model with a timeline, from videos in which only the motion tells the actions apart."""

import json
import shutil
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

import actionmine
from actionmine import ActionmineError
from pipeline.loop.holdout import Holdout
from pipeline.store.models import find_trained_on, require_model, timeline_key
from pipeline.store.store import Store
from pipeline.store.timelines import find_timeline
from tests.samples import synthetic_store, synthetic_video
from tests.tiny_encoders import save_tiny_clip

FPS, SIZE = 15, 64
PATTERN = np.kron(np.random.default_rng(0).integers(0, 255, (16, 16)), np.ones((4, 4)))


def write_video(path, seed):
    """A pattern rests, or slides left or right in strokes that begin fast and slow down."""
    rng, speeds, rows = np.random.default_rng(seed), [0] * 6, []
    for side in [*rng.permutation([-1, 1, 0, 1]), 1, 0]:
        first = len(speeds)
        speeds += list(side * np.linspace(4, 0.6, rng.integers(12, 16)))
        if side:
            rows.append((first / FPS, len(speeds) / FPS, "left" if side < 0 else "right"))
    places = np.cumsum(speeds).round().astype(int) + rng.integers(SIZE)
    frames = np.stack([np.roll(PATTERN, place, axis=1) for place in places]).astype(np.uint8)
    source = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{SIZE}x{SIZE}", "-r", str(FPS)]
    command = ["ffmpeg", "-v", "error", *source, "-i", "-", "-pix_fmt", "yuv420p", path]
    subprocess.run(command, input=frames.tobytes(), check=True)
    return rows


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strokes")
    (folder / "videos").mkdir()
    truth = [write_video(folder / f"videos/v{number}.mp4", number) for number in range(7)]
    rows = [
        f"v{number},{start},{end},{label},{'training' if number < 5 else 'validation'}"
        for number in range(6)
        for start, end, label in truth[number]
    ]
    (folder / "labels.csv").write_text("\n".join(["video,start,end,label,subset", *rows]))
    save_tiny_clip(folder / "clip")
    store, videos = folder / "store", [folder / "videos"]
    actionmine.scrape(videos, store=store, encoder="motion:dis-small")
    actionmine.scrape(videos, store=store, encoder=f"openclip:{folder}/clip", frame_step=30)
    opened = Store.open(store)
    opened.keep_beside_main([stream.space for stream in opened.other_streams()])
    options = {"width": 16, "steps": 60, "engine": "local", "threshold": 0}
    result = actionmine.refresh(store=store, annotations=folder / "labels.csv", **options)
    return SimpleNamespace(folder=folder, store=store, truth=truth, result=result)


def in_order(result):
    return sorted((*hit.segment, hit.label) for hit in result.hits)


def test_labels_shorter_than_the_main_step_are_found_one_by_one(project):
    found = in_order(actionmine.detect("v5", store=project.store, named=True))
    assert [label for *_, label in found] == [label for *_, label in project.truth[5]]
    times = [np.array([row[:2] for row in rows]) for rows in (found, project.truth[5])]
    assert times[0] == pytest.approx(times[1], abs=0.2)
    assert all(before[1] <= after[0] for before, after in pairwise(found))


def test_stage_2_learns_from_the_pool_and_the_gate_goes_by_the_hits(project):
    result = project.result
    best = max(score.hits.average for score in result.scores.values())
    assert result.scores[result.current].hits.average == best > 85
    assert list(result.hit_gains) == [done.train.model for done in result.rounds]
    assert "frame accuracy  segment F1" in result.summary()
    assert not actionmine.refresh(store=project.store).changed


@pytest.mark.parametrize(
    ("merits", "rounds"), [([50, 60, 70, 70.2], 3), ([50, 49], 1), ([10, 20, 30, 40, 50], 4)]
)
def test_rounds_go_on_while_the_holdout_improves(project, tmp_path, monkeypatch, merits, rounds):
    store, seen = shutil.copytree(project.store, tmp_path / "store"), {}

    def merit(_, model, measure):
        return merits[seen.setdefault(model, len(seen))]

    monkeypatch.setattr(Holdout, "merit", merit)
    result = actionmine.refresh(store=store, steps=2)
    assert len(result.rounds) == rounds
    assert not actionmine.refresh(store=store).changed


def test_streams_teach_each_other_where_the_localizer_is_sure_of_nothing(project, tmp_path):
    store = shutil.copytree(project.store, tmp_path / "store")
    (done,) = actionmine.refresh(store=store, steps=2, threshold=1, rounds=1).rounds
    opened = Store.open(store)
    card = require_model(opened, done.train.model)
    assert (done.pseudo_labeled_videos, find_timeline(opened, card).card.pool_videos) == (0, 1)
    assert "v6" in find_trained_on(opened, card)


def test_a_file_and_an_exported_model_give_what_the_store_gives(project, tmp_path):
    expected = actionmine.detect("v6", store=project.store, named=True)
    model, file = tmp_path / "m.safetensors", project.folder / "videos/v6.mp4"
    actionmine.export_model(store=project.store, output=model)
    assert str(project.folder).encode() not in model.read_bytes()
    for found in (
        actionmine.detect(file, model=model, named=True),
        actionmine.detect("v6", store=project.store, model=model, named=True),
        actionmine.load(model).detect(file),
    ):
        assert in_order(found) == in_order(expected) != []


def test_a_stream_that_lacks_the_video_is_named(cli, project, tmp_path):
    store = shutil.copytree(project.store, tmp_path / "store")
    shutil.rmtree(store / "features")
    outcome = cli("detect", "v5", "--store", store, "--named")
    assert outcome.status == 0
    assert "also reads the stream motion-dis-small" in outcome.err


def test_a_damaged_timeline_is_refused_and_found_by_repair(project, tmp_path):
    store = shutil.copytree(project.store, tmp_path / "store")
    key = timeline_key(require_model(Store.open(store), "current"))
    data = bytearray((store / key).read_bytes())
    data[len(data) // 2] ^= 1
    (store / key).write_bytes(data)
    with pytest.raises(ActionmineError, match="The next refresh learns it again"):
        actionmine.detect("v5", store=store, named=True)
    plan = actionmine.refresh(store=store, dry_run=True).plan
    assert "learn classes" in [step.name for step in plan if step.due]
    assert key in actionmine.repair(store=store).summary()


def test_the_list_says_how_good_it_is_and_keeps_to_a_precision(project):
    usual = actionmine.detect(store=project.store, named=True)
    assert usual.quality == actionmine.status(store=project.store).quality == project.result.quality
    assert usual.quality.overall.actions == 24
    assert usual.quality.by_class["right"].precision > 85
    assert "such hits were" in usual.summary()
    kept = actionmine.detect(store=project.store, target_precision=0.7)
    assert {hit.label for hit in kept.hits} == {"left", "right"}
    # Two dozen actions cannot show so high a precision.
    none = actionmine.detect(store=project.store, target_precision=0.999)
    assert none.hits == []
    assert "No hit of left, right is right often enough" in none.summary()


def test_exports_hold_the_pools_hits_at_a_target_precision(project, tmp_path):
    options = {"store": project.store, "target_precision": 0.7}
    wanted = in_order(actionmine.detect("v6", **options))
    result = actionmine.export_clips(**options, output=tmp_path)
    records = map(json.loads, (tmp_path / "train/metadata.jsonl").read_text().splitlines())
    assert [(r["start"], r["end"], r["label"]) for r in records] == wanted != []
    assert result.quality.overall.precision >= 70
    actionmine.export_labels(**options, output=tmp_path / "pool.json")
    ((video, entry),) = json.loads((tmp_path / "pool.json").read_text())["database"].items()
    assert (video, [(*a["segment"], a["label"]) for a in entry["annotations"]]) == ("v6", wanted)
    # Only the motion shows these actions, so the localizer's label set would not do.
    actionmine.export_labels(store=project.store, output=tmp_path / "pool.json")
    labels = json.loads((tmp_path / "pool.json").read_text())["database"]["v6"]["annotations"]
    hits = in_order(actionmine.detect("v6", store=project.store, named=True))
    assert [(*a["segment"], a["label"]) for a in labels] == [(*h[:2], "action") for h in hits]
    with pytest.raises(ActionmineError, match="A lower --target-precision"):
        actionmine.export_clips(store=project.store, target_precision=0.999, output=tmp_path)


def test_a_precision_is_not_promised_from_a_few_actions(tmp_path):
    _, annotations = synthetic_store(tmp_path / "store", tmp_path)
    options = {"store": tmp_path / "store", "preset": "small", "steps": 2, "recipe": "paper"}
    assert "too few to say" in actionmine.refresh(annotations=annotations, **options).summary()
    with pytest.raises(ActionmineError, match="needs 10 labeled actions"):
        actionmine.detect(store=tmp_path / "store", target_precision=0.8)


def test_a_file_of_points_is_learned_and_returned_as_points(tmp_path, write):
    synthetic_store(tmp_path / "store", tmp_path, shards=[range(9)])
    starts = {
        number: [(action["segment"][0], action["label"]) for action in synthetic_video(number)[1]]
        for number in range(9)
    }
    rows = [
        f"v{number},{time},{label},{'training' if number < 8 else 'validation'}"
        for number, own in starts.items()
        for time, label in own
    ]
    file = write("points.csv", "\n".join(["video,time,label,subset", *rows]))
    result = actionmine.refresh(store=tmp_path / "store", annotations=file, width=16, steps=60)
    assert result.scores[result.current].hits.point_f1 == 100
    detected = actionmine.detect("v8", store=tmp_path / "store", named=True)
    assert [(end - start, label) for start, end, label in in_order(detected)] == [
        (0, label) for _, label in starts[8]
    ]
    assert all(one["segment"][0] == one["segment"][1] for one in detected.results["v8"])


def test_scores_fall_to_how_often_the_hits_were_right_on_the_holdout(tmp_path, write):
    _, annotations = synthetic_store(tmp_path / "store", tmp_path, [range(18)])
    database = json.loads(annotations.read_text())["database"]
    for number in range(6, 18):
        # Half of these are of a class that training never sees.
        first, second = synthetic_video(number)[1]
        actions = [first, second | {"label": "Diving"}]
        database[f"v{number}"] = {"subset": "validation", "annotations": actions}
    options = {"store": tmp_path / "store", "annotations": write("a.json", {"database": database})}
    quality = actionmine.refresh(**options, width=16, steps=60).quality
    found = actionmine.detect(**options, subset="validation", named=True)
    scores = [hit.score for hit in found.hits]
    assert (quality.basis, quality.overall.hits) == ("holdout", len(scores))
    assert 100 * np.mean(scores) == pytest.approx(quality.overall.precision, abs=3)
    assert found.cutoff <= min(scores) <= max(scores) < 0.75
    assert "held-out actions  precision  recall" in found.summary()
    middle = float(np.median(scores))
    kept = actionmine.detect(**options, subset="validation", named=True, cutoff=middle - 1e-5)
    assert kept.hits == [hit for hit in found.hits if hit.score >= middle - 1e-5]
