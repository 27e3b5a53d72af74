"""Hard cuts, fades and dissolves, in colour and in grey."""

import numpy as np
import pytest
from PIL import Image

from testbed.video.cuts import find_cuts
from testbed.video.encode import write_clip

FPS = 12
TIMES = np.arange(8 * FPS)[:, None, None, None] / FPS


def scene(seed, mode="RGB"):
    noise = np.random.default_rng(seed).integers(60, 200, (9, 16, 3), np.uint8)
    return np.array(Image.fromarray(noise).convert(mode).convert("RGB").resize((96, 54)), float)


def cuts_of(frames, tmp_path):
    write_clip(tmp_path / "film.mp4", frames.round().astype(np.uint8), FPS)
    return find_cuts(tmp_path / "film.mp4")[1:-1]


def two_shots(mode="RGB"):
    return np.where(TIMES < 3, scene(0, mode), scene(1, mode))


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_hard_cut_is_found_once(tmp_path, mode):
    assert cuts_of(two_shots(mode), tmp_path) == [3]


@pytest.mark.parametrize("blank", [0, 255])
@pytest.mark.parametrize(("mode", "seconds"), [("RGB", 0.5), ("RGB", 2), ("L", 1)])
def test_a_fade_is_cut_where_it_is_blank(tmp_path, blank, mode, seconds):
    shown = np.minimum(1, np.abs(TIMES - 3) / seconds)
    frames = shown * two_shots(mode) + (1 - shown) * blank
    assert cuts_of(frames, tmp_path) == [pytest.approx(3, abs=0.1)]


@pytest.mark.parametrize("seconds", [0.5, 1, 3])
def test_a_dissolve_is_cut_in_its_middle(tmp_path, seconds):
    second = np.clip((TIMES - 3) / seconds + 0.5, 0, 1)
    frames = (1 - second) * scene(0) + second * scene(1)
    assert cuts_of(frames, tmp_path) == [pytest.approx(3, abs=0.2)]


@pytest.mark.parametrize(
    "light",
    [
        np.minimum(1, np.minimum(TIMES, 8 - TIMES)),
        np.clip(4 - TIMES, 0.4, 1),
        0.1 + 0.03 * np.sin(4 * TIMES),
    ],
    ids=["opening and closing fades", "dusk", "flicker in the dark"],
)
def test_a_change_of_light_is_no_cut(tmp_path, light):
    assert cuts_of(light * scene(0, "L"), tmp_path) == []


def test_a_pan_is_no_cut(tmp_path):
    frames = np.array([np.roll(scene(0), step, axis=1) for step in range(len(TIMES))])
    assert cuts_of(frames, tmp_path) == []
