"""A camera in the loop: the room, memories that go by pose, and revisit scores as measures."""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from generators import Room
from memories import FieldOfView, NearestPose
from stories.camera.paths import closed_path
from stories.readers.load import BUNDLED
from testbed import Camera, Clip, ReferenceImage, Run, Shot, find_runs
from tests.support import rendered_rooms
from tests.support.runs import NOISE, analysis, as_format_1, committed, outcome, start, wait_until

SMALL = ["stack=room", "generator.width=160"]
HALL = Image.open(BUNDLED / "loops/hall.png").convert("RGB")
LENS = np.array([[228.0, 0, 160], [0, 228, 90], [0, 0, 1]])
TURN = closed_path("yaw_loop_180", 13)
SLIDING = """
import json
from PIL import Image, ImageChops

class Sliding:
    def generate(self, prompt, references, seed, first_frame, camera, folder):
        picture, paths = Image.open(first_frame), []
        for number, pose in enumerate(camera.poses):
            paths.append(f"{folder}/{number}.bmp")
            turned = pose[0][2] - camera.poses[0][0][2]
            ImageChops.offset(picture, 0, round(SPEED * turned)).save(paths[-1])
        told = {"poses": [reference.pose for reference in references], "true_poses": camera.poses}
        return {"frames": paths, "fps": camera.fps, "report": told}
"""


@pytest.fixture
def loops(tmp_path):
    for name in ("attic", "hall", "study"):
        shutil.copy(BUNDLED / f"loops/{name}.png", tmp_path)
    fields = (
        "first_frame: .\nprompt: A room.\npath: yaw_loop_180\nseconds: 8\nfps: 2\nshot_seconds: 2"
    )
    (tmp_path / "loops.yaml").write_text(fields)
    return f"stories={tmp_path / 'loops.yaml'}"


def elsewhere(tmp_path, speed=40):
    (tmp_path / "sliding.py").write_text(SLIDING.replace("SPEED", str(speed)))
    target = f"generator.target={tmp_path / 'sliding.py'}:Sliding"
    return ["generator=process_world", f"generator.python={sys.executable}", target]


def test_a_right_reference_helps_and_a_wrong_one_does_harm():
    def error(*references):
        away = Image.new("RGB", HALL.size)
        back = Room().generate("", references, 1, away, Camera(TURN[6:], LENS, HALL.size, 2))
        return np.abs(back.frames[-1] - np.asarray(HALL, float)).mean()

    right, wrong = (ReferenceImage(p, pose=np.eye(4)) for p in (HALL, ImageOps.invert(HALL)))
    assert error(right) < 1 and 20 < error() < error(wrong) == error(wrong, right)


@pytest.mark.parametrize("unit", [1, 100])
def test_field_of_view_covers_the_coming_turn_where_nearest_pose_repeats_its_end(unit):
    poses, clip = closed_path("palindrome_loop", 65), Clip(Path(), 4.25, 17, HALL.size, "")
    poses[:, :3, 3] *= unit
    shots = [Shot(i, "", camera=Camera(poses[16 * i :][:17], LENS, HALL.size, 4)) for i in range(4)]
    chosen = []
    for memory in (FieldOfView(), NearestPose()):
        assert memory.select(shots[0], 3) == []
        for shot in shots[:3]:
            memory.observe(shot, clip)
        chosen.append([(r.shot, r.seconds) for r in memory.select(shots[3], 3)])
    covering, nearest = chosen
    assert nearest == [(0, 0), (0, 0.5), (0, 1)]
    assert covering[0] == (0, 0) and len(covering) < 3


def test_a_bounded_memory_picks_only_what_it_kept(memreel, loops):
    memreel("rollout", *SMALL, loops, "first=1", "memory=field_of_view", "capacity=2", "out=a")
    (run,) = find_runs("a")
    assert all(r.shot == record.shot - 1 for record in run.records for r in record.references)
    assert any(record.references for record in run.records)


def test_remembering_scores_higher_and_a_frozen_camera_scores_nothing(memreel, loops):
    memreel("rollout", "-m", *SMALL, loops, "memory=none,recency,field_of_view", "out=a")
    memreel("rollout", *SMALL, loops, "generator.frozen=true", "name=frozen", "out=a")
    memreel("score", "out=a", "metrics=[gate,geometric_closure,colour_recovery]")
    said = memreel("analyze", "a", "--compare", "generator", "--baseline", "none")
    found, closure = analysis("a"), "memory_geometric_closure_all"
    rates = {name: own[closure] for name, own in found["point"].items()}
    assert rates.pop("frozen") is None and found["point"]["frozen"]["memory_return_gate"] == 0
    assert rates["field_of_view_b3"] > 0.9 > 0.6 > rates["recency_b3"] >= rates["none"]
    assert found["diff"]["field_of_view_b3"][closure]["lo"] > 0
    assert "frozen lacks scores in 3 runs. The camera does not leave and return" in said.out
    assert "Geometric closure (all)" in said.out and found["definitions"][closure]["key"] == closure

    memreel("share", "a", "--out", "copy")
    memreel("analyze", "copy", "--compare", "generator", "--baseline", "none")
    assert analysis("copy")["point"] == found["point"]
    board = memreel("revisit", "leaderboard", "a/_revisit/results", "--baseline", "none_seed2026")
    assert f"{rates['field_of_view_b3']:.3f}" in board.out


def test_a_killed_loop_resumes_to_the_same_bytes(memreel, loops, tmp_path):
    words = [*SMALL, loops, "memory=field_of_view"]
    memreel("rollout", *words, "out=whole")
    process = start(*words, f"out={tmp_path / 'killed'}")
    wait_until(lambda: committed(tmp_path / "killed") >= 2)
    process.kill()
    process.communicate()
    assert committed(tmp_path / "killed") < 12
    memreel("rollout", *words, "out=killed")
    assert outcome("killed") == outcome("whole")

    run = find_runs("killed")[0]
    run.clip(1).path.unlink()
    (run.folder / run.records[3].references[0].image).unlink()
    assert "1 shot made" in memreel("rollout", *words, "out=killed").err
    assert outcome("killed") == outcome("whole")


def test_another_first_frame_is_another_run_and_shares_no_shot(memreel, loops, tmp_path):
    memreel("rollout", *SMALL, loops, "shots=1", "out=a")
    assert len({run.clip(0).sha256 for run in find_runs("a")}) == 3
    assert "end of its path" in memreel("score", "out=a", ok=False).error
    ImageOps.invert(HALL).save(tmp_path / "hall.png")
    assert "another first frame" in memreel("rollout", *SMALL, loops, "out=a", ok=False).error


def test_a_model_in_another_process_is_scored_by_estimated_poses_alone(memreel, loops, tmp_path):
    words = [*elsewhere(tmp_path), loops, "first=1", "memory=nearest_pose", "budget=1", "out=a"]
    memreel("rollout", *words)
    (run,) = find_runs("a")
    assert np.allclose(run.records[3].report["poses"], [np.eye(4)])
    assert "Run ViPE in" in memreel("score", "out=a", "metrics=gate").err
    assert "No poses" in memreel("analyze", "a", ok=False).error

    (video,) = Path("a/_revisit/videos").glob("*/*.mp4")
    assert Clip.open(video).frame_count == 17
    (poses := video.parent / "vipe_results/pose").mkdir(parents=True)
    np.savez(poses / f"{video.stem}.npz", data=closed_path("yaw_loop_180", 17), inds=np.arange(17))
    memreel("score", "out=a", "metrics=gate")
    memreel("analyze", "a")
    assert analysis("a")["point"]["nearest_pose_b1"]["memory_return_gate"] == 1

    # Those poses are of the earlier clips.
    elsewhere(tmp_path, speed=0)
    memreel("rollout", *words, "overwrite=true")
    assert "Run ViPE in" in memreel("score", "out=a", "metrics=gate").err
    assert list(Path("a/_revisit/set_aside").rglob("*.npz"))


def test_a_story_that_one_condition_fails_counts_in_none(memreel, loops):
    memreel("rollout", "-m", *SMALL, loops, "memory=none,recency", "out=a")
    memreel("score", "out=a", "metrics=[gate,colour_recovery]")
    (stuck,) = Path("a/_revisit/videos").glob("recency*/*hall_vipe_ann/poses_c2w.npy")
    np.save(stuck, np.tile(np.eye(4), (17, 1, 1)))
    memreel("score", "out=a", "metrics=[gate,colour_recovery]")
    assert "left out, in memory-yaw_loop_180-hall" in memreel("analyze", "a").out
    for stories in analysis("a")["counts"].values():
        assert ["memory_colour_recovery" in s["2026"] for s in stories.values()] == [
            True,
            False,
            True,
        ]


def test_the_checks_know_world_models(memreel, tmp_path):
    assert "camera" in memreel("check-generator", "generator=room", "generator.width=64").out
    memreel("check-memory", "memory=field_of_view")
    said = memreel("check-generator", *elsewhere(tmp_path, speed=0), ok=False)
    assert "turning left gave the same clip" in said.out + said.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stack=room", "stories=last_ferry"], "room needs a camera"),
        (["memory=field_of_view"], "memory=field_of_view needs a camera"),
        (["stories=loops", NOISE], "follows a camera, which noise cannot"),
        (
            ["stories=loops", "memory=recency"],
            "words alone, so memory=recency would change nothing",
        ),
        (["stack=room", "stories=[loops,last_ferry]"], "Play them apart"),
    ],
)
def test_what_cannot_play_together_is_refused(memreel, words, message):
    assert message in memreel("rollout", *words, "out=a", ok=False).error


def test_miniature_wan_plays_a_memobench_clip_through_to_its_csv(memreel, tiny, tmp_path):
    rendered_rooms.render(tmp_path, rooms=1)
    np.save(
        tmp_path / "data/Synthetic_processed/Room1/Room1_001/1/intrinsics.npy",
        [[220, 220, 160, 90]] * 49,
    )
    (tmp_path / "data/sam3_metadata").mkdir()
    (tmp_path / "data/sam3_metadata/synthetic_metadata.csv").write_text(
        "scene,video_id,subject,exr_path,prompt\r\n"
        "Room1,1,crate,data/Synthetic_processed/Room1/Room1_001/RGB1/0000.jpg,A crate(subject).\r\n"
    )
    wan = [f"video.model={tiny.wan}", f"video.turbo={tiny.wan_turbo}", "video.dtype=float32"]
    size = ["video.width=64", "video.height=32", "video.frames=17", "video.steps=1"]
    memreel("rollout", "stories=data", "video=wan_turbo", *wan, *size, "out=a")
    assert [r.prompt for r in Run("a/none/Room1_001/seed_2026").records] == ["A crate(subject)."]
    memreel("score", "out=a", "metrics=[psnr,ssim]")
    frames = Path("a/_revisit/output/none_seed2026/Synthetic/Room1/Room1_001/frames")
    assert sorted(path.name for path in frames.iterdir()) == [f"{n:05d}.png" for n in range(17)]
    (row,) = csv.DictReader(
        Path("a/_revisit/results/memobench/none_seed2026.csv").read_text().splitlines()
    )
    assert "wan_turbo (first frame and words alone)" in memreel("analyze", "a").out
    assert analysis("a")["point"]["none"]["GT_R_PSNR"] == float(row["GT_R_PSNR"]) > 0


def test_a_study_that_worded_the_camera_otherwise_goes_on(memreel, loops, tmp_path, monkeypatch):
    job = ["rollout", *SMALL, loops, "first=1", "out=a"]
    with monkeypatch.context() as earlier:
        earlier.setattr("stories.readers.camera.in_words", lambda _: "The camera stays still.")
        memreel(*job, "memory=none", "shots=1")
    as_format_1("a")
    memreel("rollout", "-m", *job[1:], "memory=none,recency", "shots=2")
    runs = find_runs("a")
    assert [len(run.records) for run in runs] == [2, 2]
    assert {p.text for run in runs for p in run.story.prompts} == {
        "A room. The camera stays still."
    }

    story = tmp_path / "loops.yaml"
    story.write_text(story.read_text().replace("A room.", "A barn."))
    memreel(*job, "memory=none", "shots=2", ok=False)
