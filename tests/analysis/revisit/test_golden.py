"""What MemoBench's own code returns. Its quirks are either kept on purpose, or fixed."""

import json
from dataclasses import fields

import numpy as np
import pytest
from PIL import Image

from adapters.scorers.backbones import Mask
from analysis.rates.metrics import PAPER
from analysis.revisit import pixels
from analysis.revisit.leaderboard import leaderboard
from analysis.revisit.memobench import appearance, columns, files, motion, reappearance, vqa
from analysis.revisit.memobench.camera import camera_scores
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.layout import Files
from analysis.revisit.memobench.phases import Phases
from stories.camera.poses import read_trajectory
from testbed import MemreelError

FIXED = {"vqa_string_ids", "vqa_trailing_period", "vqa_other_answer_key", "vqa_omitted"}
FIXED |= {"leaderboard", "phase_100_200_300_3"}


class Golden:
    """A method per metric of expected.json, taking its inputs."""

    def __init__(self, folder):
        self.folder = folder
        self.cases = {c["id"]: c for c in self.json("expected.json")["cases"]}

    def ours(self, name):
        return getattr(self, self.cases[name]["metric"])(**self.cases[name]["inputs"])

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def image(self, name):
        return np.asarray(Image.open(self.folder / name).convert("RGB"))

    def pair(self, gt, gen):
        return self.image(gen), pixels.resize_frame(self.image(gt), *self.image(gen).shape[1::-1])

    def clip(self, gen_dir, max_side, gt_dir="clip/gt", **boundaries):
        paths = {"generated": self.folder / gen_dir, "reference": self.folder / gt_dir}
        paths["ors_length"] = paths["reference"]
        known = dict.fromkeys(field.name for field in fields(Files)) | paths
        return ClipCase(
            Files(**known | {"boundaries": (*boundaries.values(), 6, 14)[:2]}), max_side
        )

    def phase_rescale(self, exit, reenter, gt_frames, gen_frames):
        phases = Phases(exit, reenter, gt_frames, gen_frames)
        return {"h_start": phases.hidden_from, "r_start": phases.back_from}

    def phase_gt_indices(self, exit, reenter, gt_frames, gen_frames):
        phases = Phases(exit, reenter, gt_frames, gen_frames)
        return {phase: [theirs for _, theirs in phases.matched(phase)] for phase in phases.spans}

    def psnr(self, gt, gen):
        return pixels.psnr(*self.pair(gt, gen))

    def ssim(self, gt, gen):
        return pixels.ssim(*map(pixels.grey, self.pair(gt, gen)), appearance.SSIM_EPSILON)

    def image_quality_laplacian(self, image):
        return pixels.sharpness(self.image(image))

    def image_quality_laplacian_clip(self, sample_step, **clip):
        return appearance.sharpness(self.clip(**clip))["ImageQualityLaplacian"]

    def phase_pixel_fidelity(self, **clip):
        case = self.clip(**clip)
        return case.overview()[0] | appearance.psnr(case) | appearance.ssim(case)

    def motion_smoothness_from_given_errors(self, exit, reenter, gt_frames, gen_frames, **given):
        phases, asked = Phases(exit, reenter, gt_frames, gen_frames), []

        def error(first, second):
            asked.append([first, second])
            return given[f"warp_error_each_{'R' if first >= phases.back_from else 'V'}_pair"]

        return {"TemporalScore": motion.published_score(phases, error), "frame_pairs": asked}

    def camera(self, gt_poses, estimated_poses):
        return camera_scores(
            *(read_trajectory(self.folder / f).poses for f in (gt_poses, estimated_poses))
        )

    def camera_controllability(self, **poses):
        names = (
            "camera_controllability",
            "ate_rot_deg",
            "total_gt_rotation_deg",
            "mean_rot_error_deg",
        )
        return dict(zip(names, self.camera(**poses).values(), strict=False))

    def engine_csv_to_c2w(self, csv):
        return read_trajectory(self.folder / csv).poses.tolist()

    def vqa_scores(self, questions, answers):
        asked = [vqa.VqaQuestion(**question) for question in self.json(questions)]
        return vqa.scores(asked, vqa.answers_by_id(self.json(answers)))

    def ors_from_given_masks(self, frame_pixels, r_start, masks_per_frame_as_area_and_score):
        frames = masks_per_frame_as_area_and_score[r_start:]
        masks = [[Mask(area / frame_pixels, score) for area, score in frame] for frame in frames]
        return reappearance.ors_values([*map(reappearance.detection, masks)])

    def ors_synthetic_phrase(self, prompt):
        return reappearance.synthetic_phrase(prompt)

    def composite_columns(self, **raw):
        return columns.with_derived(raw)

    def leaderboard(self, **folders):
        models = files.read_folders(*(self.folder / f for f in folders.values()))
        point = leaderboard(models, protocol=PAPER)["point"]
        return [{"Model": model, **means} for model, means in point.items()]


@pytest.fixture
def golden(shared):
    return Golden(shared / "memobench/golden")


def agrees(ours, theirs, tolerance):
    if isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(
            agrees(ours[k], theirs[k], tolerance) for k in ours
        )
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(agrees, ours, theirs, [tolerance] * len(ours)))
    return ours == theirs or ours == pytest.approx(theirs, abs=tolerance)


def test_every_case_matches_except_the_plain_mistakes(golden):
    assert all("quirk" in golden.cases[name] for name in FIXED)
    kept = {name: case for name, case in golden.cases.items() if name not in FIXED}
    wrong = {
        name: golden.ours(name)
        for name, case in kept.items()
        if not agrees(golden.ours(name), case["value"], case["abs_tol"])
    }
    assert len(kept) == 50 and not wrong


def test_the_plain_mistakes_are_fixed(golden):
    clean = golden.ours("vqa_mixed")
    for name in ("vqa_string_ids", "vqa_trailing_period", "vqa_other_answer_key"):
        assert golden.ours(name) == clean
    assert all(score <= clean[name] for name, score in golden.ours("vqa_omitted").items())
    alpha, beta = golden.cases["leaderboard"]["value"]
    assert agrees(golden.ours("leaderboard"), [alpha, beta | {"CameraControllability": 0.8}], 1e-6)
    with pytest.raises(MemreelError, match="need 5 frames"):
        golden.ours("phase_100_200_300_3")


def test_camera_tracking_tells_a_good_pan_and_return_from_a_frozen_camera(golden):
    def both(reference, estimate):
        scores = golden.camera(f"poses/{reference}.npy", f"poses/{estimate}.npy")
        return [scores["CameraControllability"], scores["CameraTracking"]]

    assert both("pan_return", "pan_return_80pct") == pytest.approx([0, 80], abs=0.01)
    assert both("pan_return", "static") == pytest.approx([0, 0], abs=0.01)
    assert both("uturn", "static") == pytest.approx([0.41, 0], abs=0.01)
    assert both("dolly", "static") == [1, None]


def test_the_shipped_question_banks_are_read(shared):
    for bank in (shared / "memobench/real-csv").glob("*-questions.csv"):
        questions = vqa.read_bank(bank)
        assert 12 <= len(questions) <= 24
        assert {question.dimension for question in questions} == set(vqa.DIMENSIONS)
