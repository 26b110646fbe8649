"""A model meets footage that is unlike all that it has learned from."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import actionmine
from pipeline.app.review.guesses import Guesses
from pipeline.app.review.library import Library
from pipeline.store.store import Store
from tests.samples import CLASS_VECTORS, add_shard, encoded, synthetic_store, synthetic_video

OPTIONS = {"width": 16, "steps": 60}


def strange_video(seed):
    """It has the actions' channels, in a scene that no labeled video shows."""
    return synthetic_video(100 + seed)[0] + np.float16(3) * (np.arange(8) == 7)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unfamiliar")
    _, annotations = synthetic_store(folder / "store", folder)
    clean = actionmine.refresh(store=folder / "store", annotations=annotations, **OPTIONS)
    strange = [encoded(f"strange{seed}", strange_video(seed)) for seed in range(36)]
    blank = encoded("blank", np.tile(CLASS_VECTORS["HighJump"].astype(np.float16), (80, 1)))
    partly = encoded("partly", np.concatenate([synthetic_video(20)[0], strange_video(21)]))
    add_shard(Store.open(folder / "store"), *strange, blank)
    mixed = actionmine.refresh(store=folder / "store")
    store = shutil.copytree(folder / "store", folder / "more")
    add_shard(Store.open(store), partly)
    return SimpleNamespace(folder=folder, store=store, clean=clean, mixed=mixed)


def test_unrelated_videos_in_the_pool_change_nothing_and_are_counted(project):
    (done,) = project.mixed.rounds
    assert (done.train.model, done.train.trained) == (project.clean.rounds[0].train.model, False)
    assert (done.label.unfamiliar_videos, done.pseudo_labeled_videos) == (37, 4)
    assert "Left out as unlike the labeled actions: 37 videos" in project.mixed.summary()


def test_they_get_no_exported_label(project, tmp_path):
    result = actionmine.export_labels(store=project.store, output=tmp_path / "a.json")
    database = json.loads((tmp_path / "a.json").read_text())["database"]
    assert sorted(database) == ["partly", "v10", "v11", "v8", "v9"]
    assert result.videos_without_labels == 37
    assert max(one["segment"][0] for one in database["partly"]["annotations"]) < 10


@pytest.mark.parametrize("named", [False, True])
def test_they_get_hits_only_on_request_and_the_user_is_told(project, named):
    videos = ["v8", "blank", *(f"strange{seed}" for seed in range(5))]
    guarded = actionmine.detect(videos, store=project.store, named=named)
    assert {hit.video for hit in guarded.hits} == {"v8"}
    assert sorted(guarded.unfamiliar) == sorted(videos[1:])
    assert "unlike the labeled actions gets no hits, in 6 videos" in guarded.summary()
    assert max(one["score"] for video in videos[1:] for one in guarded.results[video]) <= 0.1

    trusting = actionmine.detect(videos, store=project.store, named=named, open_set=False)
    assert {hit.video for hit in trusting.hits} > {"v8"}
    assert [hit for hit in trusting.hits if hit.video == "v8"] == guarded.hits
    assert not trusting.unfamiliar


def test_the_review_app_is_told_why_it_gets_no_guesses(project):
    guesses = Guesses(Library(Store.open(project.store)), "auto")
    answers = [guesses.for_video(video) for video in ("v8", "strange0")]
    assert [(bool(one.hits), one.is_unfamiliar) for one in answers] == [
        (True, False),
        (False, True),
    ]


def test_names_that_are_scored_by_text_are_still_found_there(project, tmp_path):
    np.savez(tmp_path / "vectors.npz", **CLASS_VECTORS)
    options = {"class_vectors": tmp_path / "vectors.npz", "text_only": True, "cutoff": 0.05}
    found = actionmine.detect("strange0", store=project.store, **options)
    assert found.hits
    assert not found.unfamiliar


def test_an_exported_model_knows_its_footage(project, tmp_path):
    actionmine.export_model(store=project.store, output=tmp_path / "m.safetensors")
    model = actionmine.load(project.store, tmp_path / "m.safetensors")
    assert model.detect("v8").hits
    assert (model.detect("strange0").hits, model.detect("strange0").unfamiliar) == (
        [],
        ["strange0"],
    )


def test_the_papers_recipe_labels_everything(project, tmp_path):
    store = shutil.copytree(project.store, tmp_path / "store")
    result = actionmine.refresh(store=store, recipe="paper", preset="small", steps=2, threshold=0)
    assert result.rounds[0].pseudo_labeled_videos == 42


def test_a_split_asks_for_novel_footage_but_not_for_a_blank_picture(project, tmp_path, write):
    store = shutil.copytree(project.store, tmp_path / "store")
    split = write("split.json", {"base": list(CLASS_VECTORS), "novel": ["Diving"]})
    result = actionmine.refresh(store=store, split=split, steps=2, threshold=0)
    assert result.rounds[0].label.unfamiliar_videos == 1
