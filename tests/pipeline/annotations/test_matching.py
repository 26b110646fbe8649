import pytest

from pipeline.annotations.idsets import read_id_set
from pipeline.annotations.matching import match_ids, require_match
from pipeline.messages.errors import ActionmineError


def test_a_prefix_or_an_extension_on_either_side_loses_no_video():
    wanted = ["v_a", "b", "c.mp4", "v_123456789", "d", "gone"]
    match = match_ids(wanted, ["a", "v_b", "c", "v_v_123456789", "v_d", "d"])
    assert list(match.found.values()) == ["a", "v_b", "c", "v_v_123456789", "d"]
    assert match.describe("X", "Y") == "5 of the 6 videos of X are in Y. Missing: gone."


def test_an_accent_matches_in_both_of_its_encodings():
    assert match_ids(["caf\u00e9"], ["cafe\u0301"]).found == {"caf\u00e9": "cafe\u0301"}


def test_no_match_shows_ids_of_both_sides():
    with pytest.raises(ActionmineError, match=r"X \(a\) is in Y \(b\)"):
        require_match(["a"], ["b"], "X", "Y")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ids.txt", "clip_1\nhttps://youtu.be/-bcdefghijk\n"),
        ("ids.csv", "Video ID;note\nclip_1;x\nv_-bcdefghijk;y\n"),
        ("labels.csv", "video,start,end\nclip_1,1,2\n-bcdefghijk,1,2"),
        ("labels.json", {"database": {"clip_1": {}, "v_-bcdefghijk": {}}}),
    ],
)
def test_ids_from_a_list_or_annotations(write, name, content):
    ids = read_id_set(write(name, content))
    assert [video in ids for video in ("clip_1", "-bcdefghijk", "other")] == [True, True, False]
