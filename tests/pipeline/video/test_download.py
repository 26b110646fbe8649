import pytest

from pipeline.demo.server import serving
from pipeline.scraping.fetching import fetch
from pipeline.sources.ids import Video
from pipeline.sources.resolve import resolve_sources
from pipeline.store.storage import open_storage
from pipeline.video.download import classify
from tests.samples import make_clip


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path) as url:
        yield lambda name: fetch(Video("id", f"{url}/{name}"), 256)


def test_a_direct_link_gives_the_files_bytes(site, tmp_path):
    clip = make_clip(tmp_path / "a.mp4")
    assert site("a.mp4").content == clip.read_bytes()


def test_failures_keep_their_message(site, write):
    write("page.html", "<html>No video here.</html>")
    gone, page = site("gone.mp4"), site("page.html")
    assert (gone.reason, page.reason) == ("gone", "not_a_video")
    assert "404" in gone.message


def test_a_missing_fragment_is_a_failure(site, tmp_path):
    make_clip(tmp_path / "a.m3u8", 3, "-g", "25", "-hls_time", "1")
    assert site("a.m3u8").content
    (tmp_path / "a1.ts").unlink()
    assert site("a.m3u8").reason


def test_a_file_over_the_limit_is_refused(site, tmp_path):
    with (tmp_path / "huge.mp4").open("wb") as file:
        file.truncate(2**31)
    assert site("huge.mp4").reason == "too_large"


def test_videos_under_an_s3_prefix(bucket):
    for name in ("videos/a.mp4", "videos/notes.txt"):
        open_storage(bucket).put(name, b"content")
    (video,) = resolve_sources([f"{bucket}/videos/"])
    assert fetch(video, 256)[:3] == ("a", f"{bucket}/videos/a.mp4", b"content")


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Video unavailable. This content isn't available, try again later.", "throttled"),
        ("Sign in to confirm you're not a bot", "throttled"),
        ("Video unavailable. Not made available in your country", "restricted"),
        ("Video unavailable", "gone"),
        ("No supported JavaScript runtime could be found", "setup"),
        ("Connection reset by peer: http://127.0.0.1/removed.mp4", "network"),
    ],
)
def test_reasons(message, reason):
    assert classify(message) == reason
