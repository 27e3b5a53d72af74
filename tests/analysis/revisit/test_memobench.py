import csv
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
from PIL import Image

from adapters import TextFrameEncoder
from adapters.scorers.backbones import Mask
from adapters.scorers.plain_gelu import GeluEncoder
from analysis.revisit import frames
from analysis.revisit.memobench import motion, reappearance, reference
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.columns import PUBLISHED
from analysis.revisit.memobench.layout import Layout
from analysis.revisit.memobench.phases import Phases
from testbed.video.encode import write_clip
from tests.support.chat_server import completion, serving, words_of
from tests.support.data import write_json

TEXTURE = np.random.default_rng(0).integers(0, 255, (8, 40, 3), np.uint8).repeat(4, 0).repeat(4, 1)
PAN = np.stack([TEXTURE[:, step : step + 64] for step in range(24)])
QUESTIONS = [
    {
        "ID": 1,
        "Dimension": "Continuity of Memory",
        "Dimension Polarity": "Positive",
        "Question": "A?",
    },
    {
        "ID": 4,
        "Dimension": "Continuity of Memory",
        "Dimension Polarity": "Negative",
        "Question": "B?",
    },
]


def save_images(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number:03d}.png")


def save_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)


def read_rows(path):
    with path.open() as file:
        return {row["id"]: row for row in csv.DictReader(file)}


@pytest.fixture
def bench(tmp_path):
    """A synthetic clip made perfectly, a real one made as video, and one that was not made."""
    data, output = tmp_path / "data", tmp_path / "output/model"
    synthetic, real = data / "Synthetic_processed", data / "Real_Raw"
    listing = [
        ["Exit and re-entry"],
        ["Video_Folder", "exits", "re-enter", "prompt", "skip"],
        [" ZenGarden_010 ", 9.7, 14, "A fox"],
        ["ZenGarden_011", 9, 14, "", "YES"],
    ]
    save_rows(synthetic / "Synthetic_ExitReenter.xlsx", listing)
    save_images(synthetic / "ZenGarden/ZenGarden_010/RGB10", PAN)
    track = [["loc_x", "loc_y", "loc_z", "rot_x", "rot_y", "rot_z"], *[[0] * 6] * 24]
    save_rows(synthetic / "ZenGarden/ZenGarden_010/camera_full10.csv", track)
    save_images(output / "Synthetic/ZenGarden/ZenGarden_010/samples-rgb", PAN)
    np.save(output / "Synthetic/ZenGarden/ZenGarden_010/poses.npy", np.tile(np.eye(4), (24, 1, 1)))
    save_rows(real / "Real_ExitReenter.xlsx", [["id", "exit", "reenter"], [7.0, 9, 14]])
    write_clip(real / "007/007.mp4", PAN, 8)
    write_clip(output / "Real/real_007/video.mp4", PAN[::2], 8)
    story = "A walker sees a fox (subject) running, and turns."
    metadata = [["scene", "video_id", "subject", "prompt"], ["ZenGarden", 10, "fox", story]]
    save_rows(data / "sam3_metadata/synthetic_metadata.csv", metadata)
    save_rows(data / "sam3_metadata/real_metadata.csv", [["video_id", "subject"], [7, "a glass"]])
    cases = [["scene", "video_id", "folder"], ["Zen_Garden", 10, "ZenGarden_010"]]
    save_rows(data / "vqa_questions/failure-cases.csv", cases)
    bank = [["scene", "Final questions"], ["Zen_Garden", json.dumps(QUESTIONS)]]
    save_rows(data / "vqa_questions/Zen_Garden-10-questions.csv", bank)
    words = ["revisit", "memobench", "--data", data, "--generated", output, "--out", "r/eval.csv"]
    return SimpleNamespace(data=data, output=output, words=words, csv=tmp_path / "r/eval.csv")


def test_both_splits_resume_and_no_clip_vanishes(memreel, bench, monkeypatch):
    rows = [["id", "exit", "reenter"], [7, 9, 14], [8, 9, 14], [9, "soon", 14]]
    save_rows(bench.data / "Real_Raw/Real_ExitReenter.xlsx", rows)
    decoded, decode = [], frames.decode
    for module in (frames, reference):
        monkeypatch.setattr(
            module, "decode", lambda path: decoded.append(path.name) or decode(path)
        )
    assert "2 of 4 clips failed" in memreel(*bench.words, "--metrics", "PSNR,ssim", ok=False).err
    assert sorted(decoded) == ["007.mp4", "video.mp4"]
    found = read_rows(bench.csv)
    assert tuple(found["007"])[: len(PUBLISHED)] == PUBLISHED
    assert (found["ZenGarden_010"]["GT_ALL_PSNR"], found["ZenGarden_010"]["h_start"]) == (
        "99.0",
        "9",
    )
    assert (found["007"]["scene"], found["007"]["num_frames"]) == ("real", "12")
    assert "No generated clip" in found["008"]["error"] and "soon" in found["009"]["error"]

    save_rows(bench.data / "Real_Selected.xls", [["ID", "Availability"], [7, "Yes"], [8, "no"]])
    memreel(*bench.words, "--metrics", "psnr")
    assert len(decoded) == 2
    assert read_rows(bench.csv) == {name: found[name] for name in ("ZenGarden_010", "007")}
    write_clip(bench.output / "Real/007.mp4", 255 - PAN, 8)
    memreel(*bench.words, "--metrics", "psnr")
    changed = read_rows(bench.csv)["007"]
    assert float(changed["GT_ALL_PSNR"]) < 10 and changed["GT_ALL_SSIM"] == ""


def test_missing_weights_spare_the_rest_and_other_models_are_named(memreel, bench, tiny, tmp_path):
    models = {
        "dino": tiny.dinov2,
        "clip": tiny.clip,
        "depth": tiny.depth_anything,
        "sam": tiny.sam3,
    }
    settings = [f"models.{role}.model={folder}" for role, folder in models.items()]
    metrics = "ObjIdentityConsistency,revisit_sim,geometry,ors,ors_same_object,camera,image_reward"
    result = memreel(
        *bench.words, *settings, "--metrics", metrics, "--split", "synthetic", ok=False
    )
    assert "research_python=" in result.err
    row = read_rows(bench.csv)["ZenGarden_010"]
    for column in (
        "ObjIdentityConsistency",
        "GTRevisitSim",
        "Geo3DConsistency",
        "ImageRewardScore",
    ):
        assert row[column] == ""
    assert float(row["GTRevisitSim@clip"]) == 100 == float(row["CameraControllability"])
    for column in ("ObjIdentityConsistency@dinov2", "Geo3DConsistency@depth", "ORS@sam3"):
        assert 0 < float(row[column]) <= 100
    assert "ORS" not in row and not list(tmp_path.rglob("ors_scores.csv"))


def test_vqa_goes_through_a_server_into_the_leaderboard(memreel, bench, tmp_path):
    with serving(lambda _: completion('[{"ID": "1", "Answer": "Yes."}]')) as server:
        memreel(*bench.words, "--metrics", "vqa,psnr", f"models.vlm.url={server.url}")
    (request,) = server.requests
    assert "ID 4: B?" in words_of(request) and "Negative" not in words_of(request)
    assert read_rows(bench.csv)["ZenGarden_010"]["ContinuityOfMemory"] == "50.0"
    theirs = tmp_path / "r/eval_files/leaderboard"
    for source in (["r/eval.csv"], ["r"], ["--eval", theirs, "--ors", theirs, "--vqa", theirs]):
        table = memreel("revisit", "leaderboard", *source).out
        assert re.search(r"ContinuityOfMemory +\| 50.000 +\| 1 ", table), table


def test_answers_given_later_cost_no_earlier_result(memreel, bench, tmp_path):
    memreel(*bench.words, "--metrics", "psnr")
    answers = [{"ID": 1, "Answer": "yes"}, {"ID": 4, "Answer": "no"}]
    write_json(tmp_path / "answers/ZenGarden_010.json", answers)
    memreel(*bench.words, "--metrics", "vqa", "--answers", "answers")
    row = read_rows(bench.csv)["ZenGarden_010"]
    assert (row["GT_ALL_PSNR"], row["ContinuityOfMemory"]) == ("99.0", "100.0")


def test_the_leaderboard_pairs_clips_and_shows_coverage(memreel, tmp_path):
    for model, gain, count in (("a", 0, 12), ("b", 1, 11)):
        rows = [[f"{i:03d}", 10 * i + gain + i % 2 * gain] for i in range(count)]
        save_rows(tmp_path / f"{model}.csv", [["id", "GT_ALL_PSNR"], *rows])
    memreel("revisit", "leaderboard", "a.csv", "b.csv", "--json", "l.json", "--out", "l.csv")
    frozen = json.loads((tmp_path / "l.json").read_text())
    diff = frozen["diff"]["b"]["GT_ALL_PSNR"]
    means = {model: scores["GT_ALL_PSNR"] for model, scores in frozen["point"].items()}
    assert means["b"] - means["a"] == pytest.approx(diff["diff"])
    # As published, its mean is lower only because it lacks the easiest clip.
    memreel("revisit", "leaderboard", "a.csv", "b.csv", "--json", "p.json", "--protocol", "paper")
    published = json.loads((tmp_path / "p.json").read_text())["point"]
    assert published["b"]["GT_ALL_PSNR"] < published["a"]["GT_ALL_PSNR"]
    assert (
        1 < diff["lo"] < diff["diff"] == round(16 / 11, 12) < diff["hi"] < 2 and diff["clips"] == 11
    )
    assert "b: GT_ALL_PSNR 11" in memreel("tables", "l.json").out
    assert (
        "one of the inputs"
        in memreel("revisit", "leaderboard", "a.csv", "--out", "a.csv", ok=False).error
    )


def test_the_baseline_of_a_studys_videos_is_none(memreel, tmp_path):
    names = ("fov_b3_seed1", "none_seed1", "none_seed2")
    for name in names:
        save_rows(tmp_path / f"{name}.csv", [["id", "GT_ALL_PSNR"], ["001", 20]])
    for chosen in (names[:2], names):
        shown = memreel("revisit", "leaderboard", *(f"{name}.csv" for name in chosen)).out
        assert "Paired differences from none_seed1" in shown


def test_aligned_smoothness_rewards_a_clean_pan_and_ignores_a_short_phase(bench):
    case = ClipCase(Layout(bench.data, bench.output).clips(["synthetic"])[0])
    exact = SimpleNamespace(flow=lambda a, b: np.broadcast_to([-4.0, 0.0], (*a.shape[:2], 2)))
    assert motion.smoothness(case, exact)["TemporalScore"] < 0.2
    assert motion.aligned_smoothness(case, exact)["MotionSmoothnessAligned"] > 85
    short = Phases(100, 280, 300, 81)
    assert motion.published_score(short, lambda *_: 0) == 0.5
    assert motion.corrected_score(short, lambda *_: 0) == 1


def test_only_the_corrected_ors_notices_another_object(bench):
    def scores(returning):
        folder = bench.output / "Synthetic/ZenGarden/ZenGarden_010/samples-rgb"
        save_images(
            folder, [np.full((32, 64, 3), c, np.uint8) for c in [red] * 12 + [returning] * 12]
        )
        case = ClipCase(Layout(bench.data, bench.output).clips(["synthetic"])[0])
        return reappearance.ors(case, sam)["ORS"], reappearance.same_object(case, sam, dino)

    red, blue, queries = (255, 0, 0), (0, 0, 255), set()
    sam = SimpleNamespace(masks=lambda image, query: queries.add(query) or [Mask(0.1, 0.5)])
    dino = SimpleNamespace(embed_images=lambda images: [np.asarray(images[0])[0, 0] / 255])
    assert scores(red) == (50, {"ORS_SameObject": 50})
    assert scores(blue) == (50, {"ORS_SameObject": 0})
    assert queries == {"a fox (subject) running"}


def test_mistakes(memreel, bench):
    assert "no metric" in memreel(*bench.words, "--metrics", "vibes", ok=False).error
    assert "revisit.yaml" in memreel(*bench.words, "models.dyno.model=x", ok=False).error
    memreel(*bench.words, "--metrics", "psnr")
    assert "another --out" in memreel(*bench.words, "--name", "other", ok=False).error
    (bench.data / "Real_Raw/Real_ExitReenter.xlsx").write_bytes(b"PK broken")
    assert "not a workbook" in memreel(*bench.words, ok=False).error
    shutil.rmtree(bench.data / "Real_Raw")
    assert "is missing" in memreel(*bench.words, ok=False).error


def test_clip_gets_memobenchs_activation_and_other_encoders_keep_theirs(tiny, tmp_path):
    shutil.copytree(tiny.clip, tmp_path / "gelu")
    config = json.loads((tmp_path / "gelu/config.json").read_text())
    config["vision_config"]["hidden_act"] = "gelu"
    write_json(tmp_path / "gelu/config.json", config)
    ours, quick, plain = (
        kind(str(folder)).embed_images([Image.fromarray(PAN[0])])
        for kind, folder in (
            (GeluEncoder, tiny.clip),
            (TextFrameEncoder, tiny.clip),
            (TextFrameEncoder, tmp_path / "gelu"),
        )
    )
    assert np.abs(ours - plain).max() < 1e-6 < np.abs(ours - quick).max()
