"""A naive baseline for MemoBench's PSNR and SSIM: each phase decodes its own frames."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2
import numpy as np


def _reader(source: Path) -> tuple[int, Callable[[int], Any]]:
    if source.is_dir():
        files = sorted(source.iterdir())
        return len(files), lambda index: cv2.imread(str(files[index]))
    video = cv2.VideoCapture(str(source))

    def read(index: int) -> Any:
        if index != video.get(cv2.CAP_PROP_POS_FRAMES):
            video.set(cv2.CAP_PROP_POS_FRAMES, index)
        return video.read()[1]

    return int(video.get(cv2.CAP_PROP_FRAME_COUNT)), read


def _scores(generated: Any, reference: Any) -> tuple[float, float]:
    scale = min(1, 640 / max(generated.shape[:2]))
    size = round(generated.shape[1] * scale), round(generated.shape[0] * scale)
    generated, reference = (
        cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in (generated, reference)
    )
    mse = float(np.mean((generated.astype(np.float32) - reference.astype(np.float32)) ** 2))
    a, b = (
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
        for image in (generated, reference)
    )
    ma, mb, aa, bb, ab = (cv2.GaussianBlur(x, (11, 11), 1.5) for x in (a, b, a * a, b * b, a * b))
    numerator = (2 * ma * mb + 6.5025) * (2 * (ab - ma * mb) + 58.5225)
    denominator = (ma * ma + mb * mb + 6.5025) * (aa - ma * ma + bb - mb * mb + 58.5225)
    return 10 * np.log10(255**2 / mse), float(np.mean(numerator / (denominator + 1e-8)))


def plain_fidelity(generated: Path, reference: Path, leaves: int, returns: int) -> dict[str, float]:
    (n, read_generated), (g, read_reference) = _reader(generated), _reader(reference)
    h = max(2, min(round(leaves / g * n), n - 4))
    r = max(h + 2, min(round(returns / g * n), n - 1))
    phases = {
        "O": (0, h, 0, leaves),
        "H": (h, r, leaves, returns),
        "R": (r, n - 1, returns, g - 1),
        "ALL": (0, n - 1, 0, g - 1),
    }
    columns = {}
    for phase, (first, last, start, end) in phases.items():
        steps = last - first
        scores = [
            _scores(
                read_generated(first + k),
                read_reference(round(start + k * (end - start) / max(1, steps))),
            )
            for k in range(steps + 1)
        ]
        for name, values in zip(("PSNR", "SSIM"), zip(*scores, strict=True), strict=True):
            columns[f"GT_{phase}_{name}"] = fmean(values)
    return columns
