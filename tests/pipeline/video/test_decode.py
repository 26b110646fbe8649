import pytest

from pipeline.video.decode import Decoding
from pipeline.video.failures import Reason, VideoFailure
from tests.samples import make_clip


def decode(path, frame_step=1):
    decoding = Decoding(path, fps=30, resize=36, crop=32, frame_step=frame_step)
    return list(decoding), decoding.num_frames


def reason_for(path):
    with pytest.raises(VideoFailure) as failure:
        decode(path)
    return failure.value.reason


@pytest.mark.parametrize(
    ("name", "frames"),
    {
        "av1_video.mkv": 150,
        "flipping_a_pancake.mkv": 310,
        "flower.webm": 150,
        "h265_10bits.mp4": 30,
        "no_duration.webm": 148,
        "var_fps_video.mp4": 449,
        "video_0.mov": 3,
        "video_90.mov": 3,
    }.items(),
)
def test_awkward_files(data, name, frames):
    decoded, num_frames = decode(data / "awkward" / name)
    assert len(decoded) == num_frames == frames


def test_sound_alone_is_not_a_video(data):
    assert reason_for(data / "awkward/t-rex-roar.mp3") == Reason.NOT_A_VIDEO


def test_a_frame_step_takes_every_kth_frame_and_counts_all(tmp_path):
    clip = make_clip(tmp_path / "-a:b $(c) %d.mp4")
    (every, _), (some, num_frames) = decode(clip), decode(clip, 7)
    assert num_frames == 60
    assert [frame.tobytes() for frame in some] == [frame.tobytes() for frame in every[::7]]


def test_a_file_that_is_cut_short_is_corrupt(tmp_path):
    clip = make_clip(tmp_path / "a.mp4", 10, "-movflags", "faststart")
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert reason_for(clip) == Reason.CORRUPT


def test_a_video_of_three_hours_is_refused(tmp_path):
    clip = make_clip(tmp_path / "a.mp4", 3 * 3600, source="color=size=16x16:rate=1/600")
    assert reason_for(clip) == Reason.TOO_LONG


def test_a_playlist_cannot_make_ffmpeg_open_another_file(tmp_path, write):
    make_clip(tmp_path / "private.mp4")
    playlist = write("a.mp4", "ffconcat version 1.0\nfile private.mp4\n")
    assert reason_for(playlist) == Reason.NOT_A_VIDEO
