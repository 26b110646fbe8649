import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import ActionmineError
from pipeline.sources.ids import web_video
from pipeline.sources.resolve import resolve_sources


def test_urls_that_end_alike_are_two_videos():
    first, second = resolve_sources(["http://127.0.0.1/a/x.mp4", "http://127.0.0.1/b/x.mp4"])
    assert first.id != second.id
    assert first.id.startswith("x-")


def test_a_folder_gives_its_visible_videos_at_any_depth(write, tmp_path):
    for name in ["b.MP4", "deep/a.b.mkv", "._b.MP4", "notes.txt", ".cache/c.mp4"]:
        write(name, "")
    assert [video.id for video in resolve_sources([tmp_path])] == ["b", "a.b"]
    write("deep/b.webm", "")
    with pytest.raises(ActionmineError, match="Two videos have the id 'b'"):
        resolve_sources([tmp_path])


@given(st.text())
def test_any_url_gives_an_id_that_is_safe_as_a_file_name(path):
    if video := web_video(f"http://127.0.0.1/{path}"):
        assert "/" not in video.id
        assert 0 < len(video.id) < 100
