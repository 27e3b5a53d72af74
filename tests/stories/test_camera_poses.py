"""Files of poses, and the words for a camera's motion."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from memreel.common.errors import MemreelError
from stories import load_stories
from stories.camera.paths import closed_path
from stories.camera.poses import read_trajectory
from stories.camera.words import in_words
from tests.stories.test_camera_paths import story_file

#: Three units ahead, and then 90 degrees to the right.
WALK = closed_path("square_loop", 193)[:49]
INVERSE = np.linalg.inv(WALK)
LENS = np.tile(np.eye(3), (49, 1, 1))


def played(folder, name="walk.npz", **arrays):
    if name.endswith(".npy"):
        np.save(folder / name, *arrays.values())
    else:
        with (folder / name).open("wb") as file:
            np.savez(file, **arrays)
    (story,) = load_stories(story_file(folder, path=name))
    return story.route.poses_of(0)


@pytest.mark.parametrize(
    "arrays",
    [
        {"K": LENS, "C2W": WALK},
        {"arr_0": WALK[:, :3]},
        {"world-to-camera": INVERSE[:, :3]},
        {"poses": INVERSE, "w2c": INVERSE},
        {"extrinsic": INVERSE, "cam2world": WALK},
        {"data": WALK[::8], "inds": np.arange(0, 49, 8)},
        {"w2c": INVERSE[[0, 5, 24, 48]], "frame_ids": [10, 15, 34, 58]},
    ],
    ids=" ".join,
)
def test_arrays_are_taken_by_name(tmp_path, arrays):
    assert np.allclose(played(tmp_path, **arrays), WALK, atol=1e-8)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"extrinsics": INVERSE, "K": LENS}, "holds extrinsics, K, and no name"),
        ({"arr_0": INVERSE, "arr_1": WALK}, "no name says whether"),
        ({"name": "walk_w2c.npy", "poses": INVERSE}, "suggests world-to-camera"),
        ({"name": "walk.txt", "poses": WALK}, "not an .npy or .npz"),
        ({"c2w": WALK.transpose(0, 2, 1)}, "pose 1 .* transpose"),
        ({"c2w": WALK @ np.diag([1, -1, 1, 1])}, "mirrors"),
        ({"c2w": WALK @ np.diag([1.02, 1.02, 1.02, 1])}, "scales"),
        ({"c2w": np.where(WALK == 3, np.nan, WALK)}, "pose 24 .* not finite"),
        ({"c2w": LENS}, r"shape \(49, 3, 3\)"),
        ({"c2w": np.array([{}])}, "not a NumPy file of numbers"),
        ({"c2w": WALK[:2], "inds": [3, 1]}, "rising frame number"),
        ({"c2w": WALK[:2], "inds": [0, 10**12]}, "spans over 20,000 frames"),
    ],
)
def test_what_is_in_doubt_or_not_rigid_is_refused(tmp_path, arrays, message):
    with pytest.raises(MemreelError, match=message):
        played(tmp_path, **arrays)


def test_an_estimate_keeps_its_gaps(tmp_path):
    np.savez(tmp_path / "a.npz", w2c=INVERSE[[0, 30]], inds=[0, 30])
    estimate = read_trajectory(tmp_path / "a.npz")
    assert np.allclose(estimate.poses, WALK[[0, 30]]) and [*estimate.frame_numbers] == [0, 30]


def uniform(move=(0, 0, 0), degrees=(0, 0, 0), frames=81):
    step = np.eye(4)
    step[:3, :3] = Rotation.from_rotvec(np.divide(degrees, frames - 1), degrees=True).as_matrix()
    step[:3, 3] = np.divide(move, frames - 1)
    return np.array([np.linalg.matrix_power(step, power) for power in range(frames)])


@pytest.mark.parametrize(
    ("poses", "words"),
    [
        (uniform(degrees=(0, -3, 0)), "turns left by 3 degrees"),
        (uniform(move=(0, -0.02, 0)), "rises"),
        (uniform((2, 0, 0), (0, -50, 0)), "moves right and turns left by 50 degrees"),
        (uniform((0.01, 0, 0), (25, 0, 0)), "tilts up by 25 degrees"),
        (uniform((0, 0, -3), (0, 2, 0)), "moves back"),
        (uniform(degrees=(0, 360, 0)), "turns right by 360 degrees"),
        (np.array([WALK[0]] * 30 + [*WALK[:25]]), "stays still, then moves forward"),
        (closed_path("dolly_loop", 9)[::4], "moves forward, then moves back"),
    ],
)
def test_words_give_the_net_motion(poses, words):
    assert in_words(poses) == f"The camera {words}."


def test_words_say_when_they_leave_legs_out():
    assert in_words(closed_path("square_loop", 97)).endswith("by 90 degrees, and so on.")


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 100]), st.floats(0.05, 0.5))
def test_a_shaking_hand_an_origin_and_a_unit_change_no_words(seed, unit, degrees):
    random, world = np.random.default_rng(seed), uniform((5, 1, 2), (20, 70, 10))[-1]
    shake = np.tile(np.eye(4), (81, 1, 1))
    shake[:, :3, :3] = Rotation.from_rotvec(random.normal(0, degrees, (81, 3)), True).as_matrix()
    shake[:, :3, 3] = random.normal(0, 0.01, (81, 3))
    for move, words in (((0, 0, 2), "moves forward"), ((0, 0, 0), "stays still")):
        poses = world @ uniform(move) @ shake
        poses[:, :3, 3] *= unit
        assert in_words(poses) == f"The camera {words}."
