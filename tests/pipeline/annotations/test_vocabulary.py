import numpy as np
import pytest

from pipeline.annotations.classes import words_of
from pipeline.annotations.vocabulary import read_class_vectors, resolve_class_names
from pipeline.errors import ActionmineError


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("CleanAndJerk", "clean and jerk"),
        ("pole_vault", "pole vault"),
        ("BMXRiding", "bmx riding"),
        ("Tai  chi", "tai chi"),
        ("Rock-paper-scissors", "rock-paper-scissors"),
    ],
)
def test_names_become_words(name, words):
    assert words_of(name) == words


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "# mine\nHighJump\n\n pole vault \nhigh jump\n"),
        ("c.txt", "7 HighJump\r\n9 pole vault\r\n"),
        ("c.csv", "\ufeffSports;\n\nID;Name\n0;HighJump\n1;pole vault\n"),
        ("c.csv", 'action\nHighJump\n"pole vault"\n'),
        ("c.json", ["HighJump", "pole vault"]),
        ("c.csv", "video,start,end,label\na,1,2,pole vault\na,3,4,HighJump"),
    ],
)
def test_files_of_names(write, name, content):
    assert resolve_class_names([str(write(name, content))]) == ["HighJump", "pole vault"]


def test_a_missing_file_is_not_taken_for_a_name():
    assert resolve_class_names(["push/pull", "Yoga"]) == ["push/pull", "Yoga"]
    with pytest.raises(ActionmineError, match="no file of class names"):
        resolve_class_names(["clases.txt"])


def test_vectors_are_found_under_any_spelling_and_checked(tmp_path):
    path = tmp_path / "classes.npz"
    np.savez(path, HighJump=[1.0, 0], PoleVault=[0, 1.0], Nothing=[0.0, 0])
    names, vectors = read_class_vectors(path, 2, ["pole vault"])
    assert (names, vectors.tolist()) == (["pole vault"], [[0, 1]])
    for dimension, wanted, message in [
        (2, ["golf"], "no vector for golf"),
        (3, [], r"'HighJump' has the shape \(2,\), but .* 3 dimensions"),
        (2, [], "'Nothing' is zero"),
    ]:
        with pytest.raises(ActionmineError, match=message):
            read_class_vectors(path, dimension, wanted)
