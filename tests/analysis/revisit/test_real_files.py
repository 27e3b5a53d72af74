"""Inputs of real size, and files as the tools write them."""

import csv
import json
import runpy
import shutil
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from analysis.revisit import compute
from analysis.revisit.memobench import appearance
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.layout import Layout
from analysis.revisit.memobench.metrics import METRICS
from benchmarks.speed.plain_fidelity import plain_fidelity
from memreel.revisit import suites
from testbed.video.encode import write_clip
from tests.support.data import ROOT

ROWS, COLUMNS = np.indices((48, 64))
WAVES = [
    (128 + 100 * np.sin(COLUMNS / 5 + i / 2) * np.cos(ROWS / 7)).astype(np.uint8) for i in range(24)
]
TURN = np.tile(np.eye(4), (24, 1, 1))
TURN[:, :3, :3] = Rotation.from_euler("y", np.linspace(0, 1, 24)[:, None] ** 2).as_matrix()
COMMAND = ("revisit", "memobench", "--data", "data", "--generated", "model", "--out", "r/a.csv")


def save(folder, frames, name="{:04d}.png", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / name.format(number), **options)


@pytest.fixture
def yard(tmp_path, memreel):
    home = tmp_path / "data/Synthetic_processed/Yard/Yard_001"
    save(home / "RGB1", WAVES)
    (home / "1").mkdir()
    np.save(home / "1/poses.npy", TURN)
    np.save(home / "1/intrinsics.npy", np.tile([50.126, 51, 32, 24], (24, 1)))

    def listed(row="8,16"):
        text = f"video_folder,exits,re-enter\nYard_001,{row}\n"
        (home.parents[1] / "Synthetic_ExitReenter.csv").write_text(text)

    def measure(*words, metrics="psnr", ok=True):
        said = memreel(*COMMAND, "--metrics", metrics, *words, ok=ok).err
        (row,) = csv.DictReader((tmp_path / "r/a.csv").read_text().splitlines())
        return SimpleNamespace(**row, said=said)

    listed()
    made = tmp_path / "model/Synthetic/Yard_001/frames"
    return SimpleNamespace(home=home, made=made, listed=listed, measure=measure)


@pytest.mark.parametrize(("frames", "size"), [(49, (720, 480)), (121, (1280, 704))])
def test_real_sizes_follow_the_definition(yard, frames, size):
    texture = np.random.default_rng(0).integers(0, 255, (270, 520, 3), np.uint8)
    views = [texture[:, step : step + 480] for step in range(24)]
    shutil.rmtree(yard.home / "RGB1")
    save(yard.home / "RGB1", (cv2.resize(view, (1920, 1080)) for view in views), "{:04d}.jpg")
    made = (cv2.resize(views[i * 24 // frames], size) for i in range(frames))
    save(yard.made, made, "{:04d}.jpg")
    row = yard.measure(metrics="psnr,ssim")
    for column, expected in plain_fidelity(yard.made, yard.home / "RGB1", 8, 16).items():
        assert float(getattr(row, column)) == pytest.approx(expected, abs=6e-5)

    sizes = []
    clip = SimpleNamespace(embed_images=lambda images: sizes.append(images[0].size) or np.eye(3))
    (files,) = Layout(yard.home.parents[2], yard.made.parents[2]).clips()
    appearance.revisit_similarity(ClipCase(files), clip)
    assert (sizes[0][0], sizes[1]) == (640, (1920, 1080))


def test_unpadded_names_are_ordered_by_number_with_a_note(yard):
    save(yard.made, WAVES, "frame_{}.png")
    row = yard.measure()
    assert row.GT_ALL_PSNR == "99.0" and "Yard_001: Frames were taken in the order" in row.said
    assert (row.fx, row.fy) == ("50.13", "51.0")


@pytest.mark.parametrize("kind", ["16 bits", "turned"])
def test_frames_are_read_as_they_are_shown(yard, kind):
    exif = Image.Exif()
    exif[274] = 6
    if kind == "turned":
        save(yard.made, map(np.rot90, WAVES), exif=exif)
    else:
        save(yard.made, (frame.astype(np.uint16) * 257 for frame in WAVES))
    assert yard.measure().GT_ALL_PSNR == "99.0"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda y: y.listed("20,5"), "cannot leave at frame 20 and return at 5"),
        (lambda y: y.listed("5,24"), "has 24 frames"),
        (lambda y: y.listed("1.012,16"), "thousands separator"),
        (lambda y: [p.unlink() for p in y.home.glob("RGB1/002*")], "describes 24"),
        (lambda y: (y.home / "RGB1/0011.png").unlink(), "between 0010.png and 0012.png"),
        (lambda y: (y.home / "RGB1/0011.png").write_bytes(b""), "0011.png is damaged"),
        (lambda y: save(y.made, WAVES, "{:04d}_depth.png"), "two kinds of image"),
        (lambda y: save(y.made, WAVES, "{:04d}.jpg"), "one frame twice"),
    ],
)
def test_what_cannot_be_right_fails_its_clip(yard, damage, cause):
    save(yard.made, WAVES)
    damage(yard)
    row = yard.measure(ok=False)
    assert cause in row.error and row.GT_ALL_PSNR == "" and "error: Yard_001" in row.said


def test_poses_with_gaps_meet_their_own_frames(yard, tmp_path):
    save(yard.made, WAVES)
    kept = np.r_[0, 10:22]
    (tmp_path / "vipe/pose").mkdir(parents=True)
    np.savez(tmp_path / "vipe/pose/Yard_001.npz", data=TURN[kept], inds=kept)
    row = yard.measure("--poses", "vipe", metrics="camera")
    assert (float(row.CameraControllability), row.TotalGT_RotDeg) == (100, "57.296")
    assert "13 of 24 frames" in row.said
    np.savez(tmp_path / "vipe/pose/Yard_001.npz", data=TURN[kept], inds=kept + 5)
    assert "frame 26 of 24" in yard.measure("--poses", "vipe", metrics="camera", ok=False).missing


def test_a_correction_measures_again_only_what_it_changed(yard, memreel, monkeypatch, tmp_path):
    save(yard.made, WAVES)
    with monkeypatch.context() as released:
        old = [
            replace(m, revision=1, compute=lambda _, m=m: dict.fromkeys(m.columns, 0.5))
            for m in METRICS
        ]
        released.setattr(suites, "METRICS", old)
        released.setattr(compute, "REVISION", 1)
        yard.measure(metrics="psnr,ssim,laplacian")
    shutil.copyfile(tmp_path / "r/a.csv", tmp_path / "old.csv")
    row = yard.measure(metrics="psnr,laplacian")
    assert (row.GT_ALL_PSNR, row.GT_ALL_SSIM, row.ImageQualityLaplacian) == ("99.0", "", "0.5")
    refusal = memreel("revisit", "leaderboard", "r/a.csv", "old.csv", ok=False).error
    assert "old are from before a correction" in refusal


def test_clips_measured_at_once_give_the_same_rows(yard, memreel, tmp_path):
    rows = ["8,16"]
    for number in range(1, 7):
        save(yard.made.parents[1] / f"Yard_00{number}", (w // number for w in WAVES))
        if number > 1:
            save(yard.home.parent / f"Yard_00{number}/RGB{number}", WAVES)
            rows.append(f"Yard_00{number},8,16")
    yard.listed("\n".join(rows))
    for workers in (1, 4):
        memreel(*COMMAND[:-1], f"{workers}.csv", "--metrics", "psnr,ssim", "--workers", workers)
    table = (tmp_path / "1.csv").read_text()
    assert table == (tmp_path / "4.csv").read_text()
    assert len({row["GT_ALL_PSNR"] for row in csv.DictReader(table.splitlines())}) == 6


def test_the_leaderboard_skips_nan_and_follows_links(yard, memreel, tmp_path):
    for number, score in ((1, "0.5"), (2, "NaN"), (3, "null")):
        (tmp_path / "vqa/a").mkdir(parents=True, exist_ok=True)
        cell = f'"{{""Physics Adherence"": {score}}}"'
        (tmp_path / f"vqa/a/Yard-{number}.csv").write_text(
            f"scene,video_id,score\nYard,{number},{cell}"
        )
    (tmp_path / "vqa/b").symlink_to(tmp_path / "vqa/a")
    result = memreel("revisit", "leaderboard", "--vqa", "vqa", "--json", "l.json")
    board = json.loads((tmp_path / "l.json").read_text())
    assert board["point"]["b"]["PhysicsAdherence"] == 50 and board["n_clips"] == 3
    assert board["coverage"]["b"]["PhysicsAdherence"] == 1 and "Yard-2.csv has no" in result.err

    save(yard.made, WAVES)
    yard.measure()
    (tmp_path / "all").mkdir()
    (tmp_path / "all/linked").symlink_to(tmp_path / "r")
    (tmp_path / "all/circle").symlink_to(tmp_path / "all")
    (tmp_path / "all/debug.log").symlink_to(tmp_path / "gone")
    assert "99.000" in memreel("revisit", "leaderboard", "all").out
    (tmp_path / "all/unmounted").symlink_to(tmp_path / "gone")
    assert "links to nothing" in memreel("revisit", "leaderboard", "all", ok=False).error


def test_a_card_shows_the_reappeared_phase(yard, memreel, tmp_path):
    save(yard.made, [*WAVES[:17], *(255 - wave for wave in WAVES[17:])])
    row = yard.measure()
    memreel("report", "r")
    page = " ".join((tmp_path / "r/report/index.html").read_text().split())
    shown = f'After it reappears: <span class="verdict">GT_R_PSNR {round(float(row.GT_R_PSNR), 3)}'
    assert shown in page and row.GT_R_PSNR != row.GT_ALL_PSNR


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    out = tmp_path_factory.mktemp("rooms")
    runpy.run_path(str(ROOT / "tests/support/rendered_rooms.py"))["render"](out, rooms=1)
    return out / "loop"


def test_vipes_own_folders_score_as_their_export_does(memreel, rooms, tmp_path):
    shutil.copytree(rooms / "changes", tmp_path / "exported")
    export, own = tmp_path / "exported/Room1_001_vipe_ann", tmp_path / "own"
    poses, depth, camera = (
        np.load(export / f"{n}.npy") for n in ("poses_c2w", "depth_metric", "intrinsics")
    )
    depth, solved = depth.astype(np.float16), np.r_[0:7, 9 : len(poses)]
    for folder in ("rgb", "vipe", "pose", "intrinsics", "depth"):
        (own / folder).mkdir(parents=True)
    shutil.copyfile(tmp_path / "exported/Room1_001.mp4", own / "rgb/walk.mp4")
    write_clip(own / "vipe/walk_vis.mp4", np.zeros((2, 16, 16, 3), np.uint8), 4)
    np.savez(own / "pose/walk.npz", data=poses[solved], inds=solved)
    row = camera.reshape(-1, 3, 3)[0][[0, 1, 0, 1], [0, 1, 2, 2]]
    np.savez(
        own / "intrinsics/walk.npz", data=np.tile(row, (len(poses), 1)), inds=range(len(poses))
    )
    with zipfile.ZipFile(own / "depth/walk.zip", "w") as archive:
        for number, values in enumerate(depth):
            OpenEXR.File({}, {"Z": values}).write(str(tmp_path / "map.exr"))
            archive.write(tmp_path / "map.exr", f"{number:05d}.exr")
    for name, values in (
        ("poses_c2w", poses),
        ("depth_metric", depth),
        ("frame_indices", np.arange(len(poses))),
    ):
        np.save(export / f"{name}.npy", values[solved])

    def scores(source):
        memreel(
            "revisit",
            "loop",
            source,
            "--metrics",
            "gate,scene_f1,geometric_closure",
            "--out",
            f"{source}_out",
        )
        (clip,) = json.loads((tmp_path / f"{source}_out/revisit.json").read_text())["clips"]
        return clip["values"]

    found = scores("own")
    assert found == scores("exported") and 0.3 < found["memory_scene_f1"] < 0.9


def test_no_return_is_flagged_without_the_gate(memreel, rooms, tmp_path):
    words = [rooms / "never_returns", "--metrics", "geometric_closure", "--out", "out"]
    assert "does not leave and return" in memreel("revisit", "loop", *words).out
    memreel("revisit", "leaderboard", "out", "--json", "l.json", "--out", "l.csv")
    assert "does not leave and return" in memreel("tables", "l.json").out
    assert "Clips without a return" in (tmp_path / "l.csv").read_text()
    memreel("report", "out")
    assert 'class="take violation"' in (tmp_path / "out/report/index.html").read_text()
