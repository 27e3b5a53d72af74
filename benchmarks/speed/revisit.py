"""PSNR and SSIM of 81-frame clips at 832×480, against references of 300 frames at 1080p."""

import csv
import itertools
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.speed.plain_fidelity import plain_fidelity
from benchmarks.speed.timing import Inputs, Ratio, memreel, time_interleaved
from testbed.video.decode import decode
from testbed.video.encode import write_clip

_CLIPS, _LEAVES, _RETURNS = 4, 93, 208


def _write_footage(film: Path, folder: Path) -> None:
    source = [np.asarray(f.image()) for f in itertools.islice(decode(film), 1500, 1800)]
    large = np.stack([cv2.resize(frame, (1920, 1080)) for frame in source])
    write_clip(folder / "reference.mp4", large, 30)
    (folder / "frames").mkdir()
    for number, frame in enumerate(large):
        cv2.imwrite(str(folder / f"frames/{number:04d}.jpg"), frame[..., ::-1])
    generated = [cv2.resize(source[round(i * 299 / 80)], (832, 480)) for i in range(81)]
    write_clip(folder / "made.mp4", np.stack(generated), 16)


def _write_layout(footage: Path, split: str, clips: int) -> list[object]:
    """Lay out `clips` clips, and return the command that scores them.

    Synthetic references are folders of JPEGs.
    """
    data_dir, is_real = footage / f"{split}{clips}", split == "Real"
    root = data_dir / ("Real_Raw" if is_real else "Synthetic_processed")
    rows = ["id,exit,reenter" if is_real else "video_folder,exits,re-enter"]
    for number in range(1, clips + 1):
        name = f"{number:03d}" if is_real else f"Yard_{number:03d}"
        reference = root / (f"{name}/{name}.mp4" if is_real else f"Yard/{name}/RGB{number}")
        links = {
            reference: "reference.mp4" if is_real else "frames",
            data_dir / f"model/{split}/{name}.mp4": "made.mp4",
        }
        for link, target in links.items():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(footage / target)
        rows.append(f"{name},{_LEAVES},{_RETURNS}")
    (root / f"{split}_ExitReenter.csv").write_text("\n".join(rows))
    return [
        "revisit",
        "memobench",
        "--data",
        data_dir,
        "--generated",
        data_dir / "model",
        "--metrics",
        "psnr,ssim",
    ]


def fidelity(inputs: Inputs) -> Iterator[Ratio]:
    """Score 81 frames at 832x480 against 300 at 1080p, two clips at once, and compare both sides.

    Against a folder, most of the time goes to decoding and resizing the reference.
    """
    footage = inputs.scratch
    _write_footage(inputs.film, footage)
    for split, reference in (("Synthetic", "frames"), ("Real", "reference.mp4")):
        yield from _speeds(footage, split, reference)
    few, many = (
        _peak_mib(_write_layout(footage, "Synthetic", n), footage / f"{n}.csv") for n in (5, 20)
    )
    yield Ratio("Peak memory for 20 clips, against 5", many, few, 1.1, "MiB")


def _speeds(footage: Path, split: str, reference: str) -> Iterator[Ratio]:
    command, outs = (
        _write_layout(footage, split, _CLIPS),
        (footage / f"{split}{n}.csv" for n in range(9)),
    )

    def run_baseline() -> list[dict[str, float]]:
        pair = footage / "made.mp4", footage / reference
        return [plain_fidelity(*pair, _LEAVES, _RETURNS) for _ in range(_CLIPS)]

    def run_memreel(workers: int) -> None:
        memreel(*command, "--out", next(outs), "--workers", workers)

    # Seeking makes the plain loop so slow on a video that one round is enough.
    for workers, rounds in ((1, 3), (2, 3)) if split == "Synthetic" else ((2, 1),):
        times = time_interleaved(partial(run_memreel, workers), run_baseline, rounds)
        yield Ratio(f"{split} clips, {workers} at once, against the plain loop", *times, 0.5)
    row = next(csv.DictReader((footage / f"{split}0.csv").read_text().splitlines()))
    expected = plain_fidelity(footage / "made.mp4", footage / reference, _LEAVES, _RETURNS)
    if any(abs(float(row[column]) - value) > 1e-4 for column, value in expected.items()):
        raise SystemExit(f"The scores differ: {row} against {expected}")


def _peak_mib(command: list[object], out: Path) -> float:
    code = (
        "import sys; from memreel.cli import main; main(sys.argv[1:]);"
        "print(next(s for s in open('/proc/self/status') if 'VmHWM' in s).split()[1])"
    )
    argv = [sys.executable, "-c", code, *map(str, command), "--out", str(out)]
    return int(subprocess.run(argv, check=True, capture_output=True).stdout.split()[-1]) / 1024
