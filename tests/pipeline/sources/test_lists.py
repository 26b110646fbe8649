import pytest

from pipeline.errors import ActionmineError
from pipeline.sources.ids import Video
from pipeline.sources.resolve import resolve_sources

IDS = ["-bcdefghijk", "A1b2C3d4E5f"]
VIDEOS = [Video(name, f"https://www.youtube.com/watch?v={name}") for name in IDS]


@pytest.mark.parametrize(
    "text",
    [
        "{0}\n{1}\n{0}\n",
        "\ufeff# pool\r\n\r\n{0}\r\n  {1}  \r\n",
        "label,youtube_id,time_start,time_end,split\nyoga,{0},1,11,val\nyoga,{1},5,15,val\n",
        "Kinetics pool;;\n;;\nLabel;YouTube ID;Start\nyoga;{0};1\n;;\nyoga;{1};2\n",
        "somersaults,{0},1,11\nsomersaults,{1},5,15\n",
        "https://youtu.be/{0}?t=5\nwww.youtube.com/watch?list=x&v={1}\n",
        "v_{0}\nhttps://m.youtube.com/shorts/{1}\n",
    ],
)
def test_lists_as_people_save_them(write, text):
    assert resolve_sources([write("list.csv", text.format(*IDS))]) == VIDEOS


def test_kinetics_600(data):
    videos = resolve_sources([data / "kinetics/kinetics-600_val.csv"])
    assert len(videos) == 29994
    assert all(video.source.endswith(f"watch?v={video.id}") for video in videos)


def test_an_id_column_names_the_urls(write):
    listed = write("l.csv", "url,id\nhttp://127.0.0.1/a.mp4,train/first\n")
    assert resolve_sources([listed]) == [Video("train/first", "http://127.0.0.1/a.mp4")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{IDS[1]}\n#NAME?\n", "line 2: a spreadsheet"),
        (f"{IDS[1]}\nshort\n", "line 2: 'short' is not a YouTube id"),
        ("file:///etc/clip.mp4\n", "line 1"),
        ("id,url\na\0,http://127.0.0.1/a\n", "line 2: .* control character"),
        ("\n\n", "holds no videos"),
        ("x,http://127.0.0.1/a\ny,http://127.0.0.1/b\n", "Add a header"),
    ],
)
def test_faults_are_named(write, text, message):
    with pytest.raises(ActionmineError, match=message):
        resolve_sources([write("list.txt", text)])
