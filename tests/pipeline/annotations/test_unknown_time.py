"""Time that nobody coded is background nowhere: in training, in a score, or in a written file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import actionmine
from actionmine import ActionmineError
from pipeline.annotations.dataset import AnnotatedVideo, Annotations
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.writer_input import Export
from pipeline.annotations.writing import write_annotations
from pipeline.schema.segment import Segment
from pipeline.steps.training.selection import select_labeled
from pipeline.store.ledger import Ledger
from tests.samples import synthetic_store
from tests.toolfiles import actions_in, boris, boris_project, elan, event, observation

VIA_POINT = {
    "attribute": {"1": {"aname": "what"}},
    "file": {"1": {"fname": "clip"}},
    "view": {"1": {"fid_list": [1]}},
    "metadata": {
        "point": {"vid": "1", "z": [5], "xy": [], "av": {"1": "bark"}},
        "box": {"vid": "1", "z": [9], "xy": [2, 0, 0, 5, 5], "av": {"1": "dog"}},
    },
}


def is_unknown(entry, seconds):
    starts, ends = entry.unknown.T
    return bool(((starts < seconds) & (seconds < ends)).any())


def test_an_interval_runs_through_the_players_files_without_the_offset(write):
    info = {"length": dict.fromkeys("abcd", 10)}
    project = boris([106, 108], "abcd", interval=[5, 22], time_offset=100, media_info=info)
    videos = read_annotations(write("a.boris", project)).videos
    assert [entry.reviewed for entry in videos.values()] == [[(5, 10)], None, [(0, 2)], []]
    assert videos["a"].actions == [Segment(6, 8, "jump")]


@pytest.mark.parametrize(("start", "score"), [(50, 100), (28, 100), (20, 50)])
def test_only_the_coded_interval_holds_false_alarms(write, start, score):
    found = [{"segment": [11, 13], "score": 0.5}, {"segment": [start, start + 4], "score": 0.9}]
    result = actionmine.evaluate(
        write("found.json", {"results": {"clip": found}}),
        annotations=write("a.boris", boris([11, 13], interval=[10, 30])),
        errors=True,
    )
    assert (result.average, sum(result.errors.lost.values())) == (score, 100 - score)


def test_training_leaves_out_what_nobody_coded(write, tmp_path):
    store, _ = synthetic_store(tmp_path / "store", tmp_path, [(0, 1, 2)])

    def labeled_by(path):
        return select_labeled(store, Ledger.read(store), read_annotations(path), "", None)

    parts = {
        "interval": observation([3, 4], ["v0"], interval=[2, 7]),
        "points": observation([event(5, "bark")], ["v1"]),
    }
    labeled = labeled_by(write("a.boris", boris_project(parts)))
    assert (list(labeled.segments), labeled.barred) == (["v0"], {"v0", "v1"})
    assert labeled.undecided["v0"].clip(0, 99).tolist() == [[0, 2], [7, 99]]
    assert labeled.points == {"v0": [], "v1": [Segment(5, 5, "bark")]}

    labeled = labeled_by(write("a.csv", "video,start,end,label\nv0,1,2,a\nv0,4,6,Ambiguous"))
    assert labeled.undecided["v0"].tolist() == [[4, 6]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.boris", boris([event(5, "bark")])),
        ("a.csv", "Time,Media file name,Behavior,Behavior type\n5,clip,bark,POINT"),
        ("a.csv", "video,start,end,label\nclip,5,5,bark"),
        ("a.json", {"database": {"clip": {"annotations": [{"segment": [5, 5], "label": "bark"}]}}}),
        ("a.json", VIA_POINT),
        ("a.csv", "video,time,label,score\nclip,5,bark,1"),
        ("a.csv", "Video;Time (ms);Class\nclip;5000;bark"),
        ("a.csv", "video,start,label\nclip,0:05,bark"),
        ("clip.srt", "1\n00:00:05,000 --> 00:00:05,500\nbark (point, 0.90)"),
    ],
)
def test_points_are_read_and_can_be_given_a_length(write, name, content):
    entry = read_annotations(write(name, content)).videos["clip"]
    assert ([point[:3] for point in entry.points], entry.actions) == ([(5, 5, "bark")], [])
    assert (is_unknown(entry, 1), entry.unseen.tolist()) == (True, [])
    assert actions_in(write(name, content), point_seconds=2) == {"clip": [(4, 6, "bark")]}


@pytest.mark.parametrize("header", ["time,duration", "onset,offset", "start,t9", "time,Status"])
def test_one_time_is_no_point_beside_what_could_give_an_end(write, header):
    path = write("a.csv", f"video,{header},label\nclip,5,7,bark")
    with pytest.raises(ActionmineError, match="--columns"):
        actions_in(path)
    named = f"time={header.partition(',')[0]}"
    assert actions_in(path, columns=named) == {"clip": [(5, 5, "bark")]}


def test_a_row_without_a_length_among_segments_is_a_slip(write, capsys):
    rows = "a,1,2,jump\na,3,3,Jump\na,4,4,bark\nb,5,5,jump"
    videos = read_annotations(write("a.csv", f"video,start,end,label\n{rows}")).videos
    assert (videos["a"].points, videos["b"].is_uncoded) == ([Segment(4, 4, "bark")], True)
    assert "passed over 2 segments without a length" in capsys.readouterr().err


def test_two_codings_of_points_do_not_count_twice(write):
    path = write("a.csv", "video,time,label,coder\nclip,1,bark,A\nclip,5,bark,A\nclip,5,bark,B")
    with pytest.raises(ActionmineError, match="coded twice"):
        actions_in(path)
    assert actions_in(path, coder="B") == {"clip": [(5, 5, "bark")]}


def test_points_make_no_background_of_what_another_coding_left_out(write):
    parts = {"a": observation([event(9, "bark")]), "b": observation([3, 4], interval=[2, 7])}
    for order in (parts, dict(reversed(parts.items()))):
        entry = read_annotations(write("a.boris", boris_project(order))).videos["clip"]
        assert (len(entry.points), entry.reviewed) == (1, [(2, 7)])


def test_a_points_segment_stays_within_the_video(write):
    project = boris([event(0, "bark"), event(9, "bark")], media_info={"length": {"clip": 10}})
    assert actions_in(write("a.boris", project), point_seconds=4) == {
        "clip": [(0, 2, "bark"), (7, 10, "bark")]
    }


def test_a_blank_elan_file_is_not_a_video_without_actions(write, tmp_path):
    write("in/done.eaf", elan(("", 1, 3)))
    write("in/waiting.eaf", elan(video="next"))
    result = actionmine.export_annotations(tmp_path / "in", output=tmp_path / "out.csv")
    assert (result.left_out, list(actions_in(tmp_path / "out.csv"))) == (["next"], ["clip"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", {"database": {"clip": {"annotations": [{"segment": [5, 4]}]}}}),
        ("a.csv", "id,actions,length\nclip,jump 5 4,9"),
        ("a.txt", "clip 5 4##jump"),
        ("a.jsonl", '{"query": "jump", "vid": "clip", "relevant_windows": [[5, 4]]}'),
        (
            "a.json",
            '{"videos": [{"clips": [{"clip_uid": "clip", "annotations": [{"labels":'
            '[{"start_time": 5, "end_time": 4, "label": "jump"}]}]}]}]}',
        ),
    ],
)
def test_a_reversed_segment_of_a_data_set_is_named_and_is_no_background(
    write, capsys, name, content
):
    entry = read_annotations(write(name, content)).videos["clip"]
    assert (entry.actions, entry.unknown.tolist()) == ([], [[4, 5]])
    assert "1 segment with the end before the start: clip (5 to 4 s)" in capsys.readouterr().err


SPANS = st.builds(lambda at, length: (at, at + length), st.integers(0, 20), st.integers(1, 6))


@pytest.mark.parametrize("suffix", ["csv", "json", "eaf", "boris"])
@given(segments=st.lists(SPANS, max_size=4), reviewed=st.lists(SPANS, min_size=1, max_size=3))
def test_a_partly_reviewed_video_is_read_back_as_one(tmp_path_factory, suffix, segments, reviewed):
    partial = AnnotatedVideo(None, [Segment(*span, "jump") for span in segments], [], reviewed)
    partial.points = [Segment(time, time, "bark") for time in (0, 7, 29)]
    videos = {"partial": partial, "complete": AnnotatedVideo(None)}
    folder = tmp_path_factory.mktemp("written")
    write_annotations(folder / f"a.{suffix}", None, Export(Annotations("", videos)))
    again = read_annotations(folder if suffix == "eaf" else folder / f"a.{suffix}").videos
    assert (again["partial"].marked, again["complete"].reviewed) == (partial.marked, None)
    for seconds in np.arange(0.5, 30):
        is_known = any(start < seconds < end for start, end in segments + reviewed)
        assert is_unknown(again["partial"], seconds) != is_known


def test_a_format_that_cannot_say_partly_reviewed_does_not_get_the_video(cli, write, tmp_path):
    parts = {"a": observation([1, 3], "a", interval=[0, 5]), "b": observation([1, 3], "b")}
    output = tmp_path / "out.json"
    convert = ("export", "annotations", write("a.boris", boris_project(parts)), "--output", output)
    assert cli(*convert, "--json").json["partly_reviewed"] == ["a"]
    assert cli(*convert, "--complete", "--json").json["left_out"] == ["a"]
    for_label_studio = (*convert, "--format", "label-studio", "--fps", "25")
    assert "would pass for background: a." in cli(*for_label_studio).out
    assert list(actions_in(output)) == ["b"]
    write("a.boris", boris_project({"a": parts["a"]}))
    assert "Every video is partly reviewed (a). This format cannot" in cli(*for_label_studio).err
