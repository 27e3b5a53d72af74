import imageio.v3 as imageio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed import Clip, MemreelError
from testbed.video.encode import join_clips, write_clip
from testbed.video.split import Cutter
from tests.support.videos import number_of, numbered, steady, write_numbered


@pytest.mark.parametrize("as_floats", [False, True])
def test_colour_bars_survive_saving(tmp_path, as_floats):
    bars = np.array([[r, g, b] for r in (16, 235) for g in (16, 235) for b in (16, 235)], np.uint8)
    frames = np.broadcast_to(bars.repeat(80, 0), (17, 360, 640, 3))
    write_clip(tmp_path / "a.mp4", frames / 255 if as_floats else frames, 24)
    read = imageio.imread(tmp_path / "a.mp4", plugin="pyav")
    assert read.shape == frames.shape
    assert np.abs(read[:, :, 40::80].astype(int) - bars).max() <= 4


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (np.zeros((2, 9, 16, 3), np.uint8), "Use 16x10"),
        (np.full((2, 8, 8, 3), np.nan), "NaN"),
        (np.full((2, 8, 8, 3), 255.0), "floats in 0..1"),
        (np.zeros((2, 3, 8, 8), np.uint8), "shape"),
    ],
)
def test_unsaveable_frames_are_refused_and_leave_nothing(tmp_path, frames, message):
    with pytest.raises(MemreelError, match=message):
        write_clip(tmp_path / "a.mp4", frames, 24)
    assert not list(tmp_path.iterdir())


def test_joined_clips_play_in_order(tmp_path):
    paths = [tmp_path / f"{part}.mp4" for part in range(3)]
    for part, path in enumerate(paths):
        write_clip(path, np.stack([numbered(7 * part + i) for i in range(7)]), 24)
    join_clips(tmp_path / "film.mp4", paths)
    film = Clip.open(tmp_path / "film.mp4")
    assert list(map(number_of, film.frames([i / 24 for i in range(21)]))) == list(range(21))


@given(st.integers(1, 3000), st.sampled_from([1.0, 2.0]))
def test_sampling_starts_half_a_step_in_and_stays_inside(hundredths, rate):
    duration, expected = hundredths / 100, []
    time = min(1 / (2 * rate), duration / 2)
    while time < duration:
        expected.append(time)
        time += 1 / rate
    assert Clip(None, duration, 1, (2, 2), "").sample_times(rate) == pytest.approx(expected)


def test_a_webm_is_counted_by_decoding(tmp_path):
    clip = Clip.open(steady(tmp_path / "a.webm", 23, codec="libvpx"))
    assert (clip.frame_count, clip.duration) == (23, 2.3)


def test_variable_rates_are_sampled_and_cut_by_timestamp(tmp_path):
    source = write_numbered(tmp_path / "a.mp4", [0, 0.1, 0.2, 2.0, 2.1, 5.0], last=1)
    assert list(map(number_of, Clip.open(source).frames([5.5, 1.9, 0.15, 2.0]))) == [5, 2, 1, 3]
    Cutter(source).cut(1.0, 3.0, tmp_path / "cut.mp4")
    cut = Clip.open(tmp_path / "cut.mp4")
    assert cut.duration == 2.0
    assert list(map(number_of, cut.frames([0, 0.95, 1.05, 1.9]))) == [2, 2, 3, 4]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_seeking_finds_the_same_frames_as_reading_through(tmp_path, name):
    clip, wanted = Clip.open(steady(tmp_path / name, 250)), [3, 47, 48, 119, 120, 200, 249]
    assert list(map(number_of, clip.frames([i / 10 for i in wanted]))) == wanted


def test_rotated_video_is_shown_upright(tmp_path):
    clip = Clip.open(steady(tmp_path / "a.mp4", 3, rotation=90))
    (frame,) = clip.frames([0])
    assert clip.size == frame.size == (48, 64)
    # A quarter turn anticlockwise brings the red band from the bottom to the right.
    assert frame.getpixel((45, 32))[0] > 200 and frame.getpixel((3, 32))[0] < 50


@pytest.mark.parametrize(
    ("name", "options"),
    [("cut.mp4", {}), ("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", {})],
)
def test_a_truncated_file_is_named(tmp_path, name, options):
    path = steady(tmp_path / name, 250, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(MemreelError, match=f"{name} is damaged"):
        Clip.open(path)
