"""Files as spreadsheets, editors and further tools save them."""

import gzip
import json
import zipfile
from datetime import time, timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentimelineio.opentime import RationalTime, to_timecode

from pipeline.annotations import unpacking
from pipeline.annotations.class_settings import read_class_names
from pipeline.annotations.id_files import excluded_by
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.timecodes import frames_of
from pipeline.media.sources.lists import read_list
from pipeline.messages.errors import ActionmineError
from pipeline.results.hit_files import write_hits
from pipeline.results.hits import Hit
from tests.toolfiles import actions_in, boris, task, timeline

HEADER = ["video", "start", "end", "label"]


def workbook(path, **sheets):
    """A pair in a row is a value with its format."""
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for line, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                value, form = value if isinstance(value, tuple) else (value, "General")
                sheet.cell(line, column, value).number_format = form
    book.save(path)
    return path


def test_a_workbooks_times_are_what_was_typed(tmp_path):
    rows = [
        [7, 1.5, 4, "dig"],
        [7, (time(1, 5), "h:mm"), (timedelta(hours=45, minutes=10), "[h]:mm:ss"), "rest"],
        [8.0, (time(0, 1, 5, 500_000), "mm:ss.0"), (time(1, 2), "h:mm:ss"), "two\nlines"],
    ]
    path = workbook(tmp_path / "a.xlsx", notes=[["Coded in May"]], labels=[[], HEADER, *rows])
    assert actions_in(path) == {
        "7": [(1.5, 4, "dig"), (65, 2710, "rest")],
        "8": [(65.5, 3720, "two lines")],
    }
    assert read_class_names(path) == ["dig", "rest", "two lines"]
    assert excluded_by([path], ["7", "9"]) == {"7"}


def test_each_of_several_sheets_may_be_a_video(tmp_path):
    path = workbook(tmp_path / "a.xlsx", pen=[HEADER[1:], [1, 2, "dig"]], yard=[HEADER[1:]])
    assert actions_in(path) == {"pen": [(1, 2, "dig")], "yard": []}
    with pytest.raises(ActionmineError, match=r"a.xlsx \(sheet two\), line 2: 'x' is not a time"):
        read_annotations(workbook(path, one=[HEADER], two=[HEADER, ["a", "x", 2, "dig"]]))


def test_packed_files_read_as_their_content_within_the_limit(write, tmp_path, monkeypatch):
    project = write("in/a.boris.gz", gzip.compress(json.dumps(boris([2, 6])).encode()))
    assert actions_in(project) == actions_in(project.parent) == {"clip": [(2, 6, "jump")]}
    for name in ("hits.parquet", "hits.csv", "hits.vtt"):
        write_hits(tmp_path / name, [Hit(video="a", segment=(1, 2), score=0.25, label="dig")])
        assert read_annotations(tmp_path / name).videos["a"].actions == [(1, 2, "dig", 0.25, "")]
    monkeypatch.setattr(unpacking, "MOST_BYTES", 100)
    for path in (project, workbook(tmp_path / "a.xlsx", one=[HEADER])):
        with pytest.raises(ActionmineError, match="when it is unpacked"):
            read_annotations(path)


def test_a_table_beside_each_video_is_about_that_video(write, tmp_path):
    write("cuts/a.mp4", b"\0")
    write("cuts/a.csv", "Start,End,Name\n12.5,18,serve\n")
    write("cuts/b.mp4.tsv", "time\tlabel\n3\tace\n")
    write("cuts/c.csv", "start,end,label\n")
    write("cuts/d.txt", "1.000000\t2.500000\trally\n")
    write("cuts/notes.txt", "Filmé en mai".encode("cp1252"))
    write("cuts/~$e.xlsx", "a lock")
    workbook(tmp_path / "cuts/e.xlsx", one=[HEADER[1:], [4, 5, "serve"]])
    workbook(tmp_path / "cuts/players.xlsx", one=[["name", "age"]])
    assert actions_in(tmp_path / "cuts") == {
        "a": [(12.5, 18, "serve")],
        "b.mp4": [(3, 3, "ace")],
        "c": [],
        "d": [(1, 2.5, "rally")],
        "e": [(4, 5, "serve")],
    }


def test_timecodes_count_frames_and_a_semicolon_drops_some(write):
    rows = "a,00:00:12:15,00:00:18:00,shot,\nb,10:01:00;02,10:10:00;00,save,10:00:00;00\n"
    path = write("a.csv", f"video,TC In,TC Out,label,first_timecode\n{rows}")
    assert actions_in(path, fps=29.97) == {
        "a": [(12.5125, 18.018, "shot")],
        "b": [(60.06, 599.9994, "save")],
    }
    assert read_class_names(path) == ["save", "shot"]


@given(st.integers(0, 2_000_000), st.sampled_from([24, 25, 30000 / 1001, 50, 60000 / 1001]))
def test_timecodes_agree_with_opentimelineio(frame, fps):
    assert frames_of(to_timecode(RationalTime(frame, fps), fps), fps) == frame


def test_an_export_of_boris_is_divided_among_a_recordings_files(write):
    header = "Observation id,Source,Time offset (s),Media duration (s),Behavior,Behavior type"
    common = "dive,player #1:a.MP4;b.MP4;c.MP4|player #2:d.MP4,5,100.5;200;50|400"
    path = write(
        "a.csv",
        f"{header},Start (s),Stop (s),Media file name\n{common},graze,STATE,95,115,a.MP4\n"
        f"{common},flee,POINT,205.5,205.5,Not found\n",
    )
    assert actions_in(path) == {
        "a.MP4": [(90, 100.5, "graze")],
        "b.MP4": [(0, 9.5, "graze"), (100, 100, "flee")],
        "c.MP4": [],
    }
    assert read_annotations(path).durations == {"a.MP4": 100.5, "b.MP4": 200, "c.MP4": 50}


def test_label_studios_boxes_and_odd_records_do_not_refuse_the_file(write, capsys):
    box = {"sequence": [{"frame": 3}], "timelinelabels": ["ball"]}
    with_box, odd = timeline((26, 75)), timeline((1, 25), (30, None))
    with_box["result"] += [{"type": k, "value": box} for k in ("videorectangle", "timelinelabels")]
    path = write("a.json", [{"data": None}, task(with_box), task(odd, video="odd")])
    assert actions_in(path, fps=25) == {"clip": [(1, 3, "jump")], "odd": [(0, 1, "jump")]}
    assert "Passed over 2 odd records" in capsys.readouterr().err
    assert [entry.reviewed for entry in read_annotations(path, 25).videos.values()] == [None, []]


def test_label_studios_template_in_seconds_needs_no_rate(write):
    values = [{"start": 2.5, "end": 6, "labels": ["ollie"]}, {"start": 7, "end": 8, "labels": []}]
    values.append({"start": 0, "end": 4, "text": "Park", "labels": ["place"]})
    done = {"result": [{"type": "labels", "value": value} for value in values]}
    path = write("a.json", [task(done, video="<video src='park.mp4'/>", video_url="park.mp4")])
    assert actions_in(path) == {"park.mp4": [(2.5, 6, "ollie"), (7, 8, "Ambiguous")]}


def track(label, *shapes, task_id=1):
    """Each shape is its frame, whether it is outside, and what the animal does."""
    boxes = "".join(
        f'<box frame="{frame}" outside="{out}"><attribute name="does">{does}</attribute></box>'
        for frame, out, does in shapes
    )
    return f'<track id="0" label="{label}" task_id="{task_id}">{boxes}</track>'


def test_cvats_tracks_last_while_they_are_in_the_picture(write, tmp_path):
    tasks = (
        "<task><id>1</id><size>100</size><source>a.mp4</source></task><task><id>2</id><size>20"
        "</size><start_frame>10</start_frame><frame_filter>step=5</frame_filter>"
        "<source>b.mp4</source></task>"
    )
    first = track(
        "cat", (10, 0, "eat"), (20, 0, "nap"), (30, 1, "nap"), (50, 0, "eat"), (60, 1, "")
    )
    second = track("dog", (120, 0, "eat"), (125, 0, "eat"), task_id=2)
    xml = f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{first}{second}"
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(write("a.xml", f"{xml}</annotations>"), "annotations.xml")
    assert actions_in(tmp_path / "a.zip", fps=10) == {
        "a.mp4": [(1, 3, "cat"), (5, 6, "cat")],
        "b.mp4": [(2, 3, "dog")],
    }
    by_attribute = actions_in(tmp_path / "a.xml", fps=10, columns="label=does")
    assert by_attribute["a.mp4"] == [(1, 2, "eat"), (2, 3, "nap"), (5, 6, "eat")]
    assert read_annotations(tmp_path / "a.xml", 10).videos["b.mp4"].reviewed == [(1, 11)]


def test_create_ml_and_fiftyone(write):
    records = [{"video": "a.mov", "label": "squat", "start": 3, "end": "1:07.5"}]
    assert actions_in(write("a.json", records)) == {"a.mov": [(3, 67.5, "squat")]}
    found = [{"label": 1, "support": [31, 60]}, {"label": "dig", "timestamps": [4, 5.5]}]
    dataset = {"classes": ["dig", "rest"], "labels": {"a": found, "empty": [], "unlabeled": None}}
    assert actions_in(write("b.json", dataset), fps=30) == {
        "a": [(1, 2, "rest"), (4, 5.5, "dig")],
        "empty": [],
    }


def test_soccernets_points_go_to_the_halves_of_their_game(write, tmp_path):
    events = [
        {"gameTime": "1 - 00:05", "label": "Goal", "position": "5120"},
        {"gameTime": "2 - 10:00", "label": "Foul"},
    ]
    write("league/a-b/Labels-v2.json", {"UrlLocal": "league/a-b/", "annotations": events})
    stored = [f"net/league/{game}/{half}_720p.mkv" for game in ("a-b", "c-d") for half in (1, 2)]
    read = read_annotations(tmp_path / "league").spelled_for(stored).under_ids(stored)
    assert {video: [point[:3] for point in own.points] for video, own in read.videos.items()} == {
        stored[0]: [(5.12, 5.12, "Goal")],
        stored[1]: [(600, 600, "Foul")],
    }


@pytest.mark.parametrize(
    ("name", "content", "fps", "message"),
    [
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1", 1, 'is a workbook. .* "CSV UTF-8"'),
        ("a.csv", b"PK\x03\x04\xff", 1, "is compressed. Unpack it"),
        ("a.h5", b"\x89HDF\0", 1, "no file of text. Export a table"),
        ("a.xlsx", "video,start,end", 1, "cannot be opened as a .xlsx file"),
        ("a.csv.gz", gzip.compress(b"video,start,end")[:-9], 1, "may be damaged"),
        ("a.xml", "<file/>", 1, "neither CVAT's nor"),
        ("a.xml", "<annotations><image/></annotations>", 1, "CVAT for video"),
        ("a.xml", "<annotations/>", None, "counts frames. Give .* --fps"),
        ("a.csv", "Clip,start,end\nx,1,2", 1, "--columns video=Clip"),
        ("a.csv", "what,start,end\nx.mp4,1,2", 1, "--columns video=what"),
        ("a.csv", "start,end\n00:00:01:00,00:00:02:00", None, "timecode .* Give --fps"),
        ("a.csv", "start,end\n00:00:01:29,00:00:02:00", 25, "no such timecode at 25"),
        ("a.csv", "start,end\n00:00:01;00,00:00:02;00", 30, "29.97 or 59.94"),
        ("a.csv", "start,end\n00:01:00;00,00:02:02;00", 29.97, "leaves that number out"),
        ("a.csv", "start,end\n01:00:01:00,01:00:02:00", 25, "column `first_timecode`"),
    ],
)
def test_a_refusal_has_advice_that_fits_the_file(write, name, content, fps, message):
    with pytest.raises(ActionmineError, match=message):
        read_annotations(write(name, content), fps)


@pytest.mark.parametrize(
    ("read", "name", "content"),
    [
        (lambda path: read_annotations(path).videos, "a.csv", "video,start,end\na.mp4,1,2\n"),
        (read_list, "a.txt", "https://example.invalid/a.mp4\n"),
    ],
    ids=["annotations", "list"],
)
def test_the_fences_of_a_markdown_page_are_no_videos(write, read, name, content):
    clean = read(write(name, content))
    assert read(write(name, f"```csv\n{content}```\n")) == clean


def test_a_workbook_is_no_list_of_videos(tmp_path):
    with pytest.raises(ActionmineError, match="CSV UTF-8"):
        read_list(workbook(tmp_path / "a.xlsx", one=[["url"]]))
