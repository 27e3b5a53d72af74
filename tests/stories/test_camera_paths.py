"""Stories that follow a camera: WorldAtlas's paths, pose files, and MemoBench's folder."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from memreel.common.errors import MemreelError
from stories import load_stories
from stories.camera.paths import PATHS, closed_path
from stories.camera.poses import angle
from stories.camera.words import in_words
from stories.readers.memobench import as_single_shot


def story_file(folder, **fields):
    Image.new("RGB", (64, 36), "red").save(folder / "porch.png")
    fields = {"first_frame": "porch.png", "prompt": "A porch.", "path": "yaw_loop_180"} | fields
    (folder / "porch.yaml").write_text(
        "".join(f"{key}: {value}\n" for key, value in fields.items())
    )
    return folder / "porch.yaml"


@given(st.sampled_from(sorted(PATHS)), st.integers(80, 400), st.integers(1, 3))
def test_every_path_closes_at_any_length(name, frames, laps):
    poses = closed_path(name, frames, laps)
    assert len(poses) == frames and np.array_equal(poses[0], np.eye(4))
    assert np.allclose(poses[-1], np.eye(4), atol=1e-9)


def test_the_steps_are_world_atlases():
    square = closed_path("square_loop", 25)
    assert np.allclose(square[[3, 9, 15], :3, 3], [(0, 0, 3), (3, 0, 3), (3, 0, 0)])
    assert np.allclose(closed_path("palindrome_loop", 17)[8, :3, 3], (3 * 0.75**0.5, 0, 4.5))
    # Of 14 intervals, the first two steps take two each.
    turned = angle(np.eye(4), closed_path("yaw_loop_360", 15))
    assert np.allclose(turned[:6], [0, 15, 30, 45, 60, 90], atol=1e-4)


def test_a_path_is_played_in_shots_that_say_what_the_camera_does(tmp_path):
    (story,) = load_stories(story_file(tmp_path, seconds=15))
    assert story.id == "porch" and story.route.ends == (80, 160, 240)
    assert [prompt.text for prompt in story.prompts] == [
        "A porch. The camera turns right by 120 degrees.",
        "A porch. The camera turns right by 60 degrees, then turns left by 60 degrees.",
        "A porch. The camera turns left by 120 degrees.",
    ]
    assert np.array_equal(story.route.poses_of(0)[-1], story.route.poses_of(1)[0])
    assert in_words(closed_path("dolly_loop", 17)) == "The camera moves forward, then moves back."
    assert in_words(np.tile(np.eye(4), (3, 1, 1))) == "The camera stays still."


def test_every_still_meets_every_path(tmp_path):
    Image.new("RGB", (64, 36), "blue").save(tmp_path / "Yard.JPG")
    stories = load_stories(story_file(tmp_path, first_frame=".", path="All"))
    assert {s.id for s in stories} == {f"memory-{p}-{s}" for p in PATHS for s in ("porch", "Yard")}
    assert len({story.text_hash for story in stories}) == 12
    assert len(load_stories("loops")) == 18


def test_a_file_of_poses_is_played_whole(tmp_path):
    np.save(tmp_path / "walk.npy", poses := closed_path("dolly_loop", 101))
    (story,) = load_stories(story_file(tmp_path, path="walk.npy", seconds=20))
    assert (story.route.fps, story.route.ends) == (5, (25, 50, 75, 100))
    assert np.allclose(story.route.poses_of(3), poses[75:])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"path": "spiral"}, "no path 'spiral'"),
        ({"seconds": 0.5}, "needs 13 to 20,000 frames"),
        ({"seconds": 99_999}, "needs 13 to 20,000 frames"),
        ({"first_frame": "gone.png"}, "does not exist"),
        ({"secnds": 3}, "Did you mean 'seconds'"),
    ],
)
def test_mistakes_are_named(tmp_path, fields, message):
    with pytest.raises(MemreelError, match=message):
        load_stories(story_file(tmp_path, **fields))


def test_both_of_memobenchs_splits_as_they_ship(shared, tmp_path):
    shutil.copytree(shared / "memobench/real-csv", tmp_path / "sam3_metadata")
    synthetic = tmp_path / "Synthetic_processed/HongKong/HongKong_001"
    real = tmp_path / "Real_Raw/002"
    for picture in (synthetic / "RGB1/NewLevelSequence.0000.jpg", real / "FRAMES/frame_0001.jpg"):
        picture.parent.mkdir(parents=True)
        Image.new("RGB", (96, 54)).save(picture)
    poses = closed_path("yaw_loop_180", 150)
    poses[:, :3, 3] += 500
    (synthetic / "1").mkdir(), (real / "raw").mkdir()
    np.save(synthetic / "1/poses.npy", poses)
    np.save(synthetic / "1/intrinsics.npy", [[960, 960, 960, 540]] * 150)
    lens = np.array([[400, 0, 259], [0, 400, 147], [0, 0, 1]])
    np.savez(real / "raw/002_mapanything.npz", cam_c2w=poses, intrinsic=lens)

    hong_kong, glass = load_stories(tmp_path)
    assert [s.route.memobench for s in (hong_kong, glass)] == [
        "Synthetic/HongKong/HongKong_001",
        "Real/002",
    ]
    assert len(hong_kong.prompts) == 4 and "(subject)" in hong_kong.prompts[3].text
    assert glass.prompts[0].text.startswith("A first-person view of a clear glass")
    assert np.allclose(hong_kong.route.poses_of(3)[-1], poses[-1])
    assert np.allclose(hong_kong.route.intrinsics(96, 54), [[48, 0, 48], [0, 48, 27], [0, 0, 1]])
    whole = as_single_shot(glass)
    assert [p.text for p in whole.prompts] == [glass.prompts[0].text] and whole.route.ends == (149,)
