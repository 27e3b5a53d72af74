"""Generators of low frames, whose stills are small although they are 832 pixels wide."""

import hashlib
from pathlib import Path

import numpy as np

from memreel import RefusedError, Rendering, WorldModel


def strip(colours, fps):
    return Rendering(np.tile(np.uint8(colours)[:, None, None], (1, 4, 64, 1)), fps)


class Strip:
    overlaps = True

    def generate(self, prompt, references, seed):
        seen = sum(r.image.getpixel((0, 0))[0] for r in references) // 8
        level = (37 * seed + len(prompt)) % 120
        return strip([(level + seen, 20 + 30 * step**2, 200 - level) for step in range(3)], 1)


class Fingerprinted(Strip):
    runtime_settings = ("threads",)

    def __init__(self, weights, threads=1):
        self.digest = hashlib.sha256(Path(weights).read_bytes()).hexdigest()

    def fingerprint(self):
        return {"checkpoint": self.digest}


class Moderated(Strip):
    def generate(self, prompt, references, seed):
        if "meets" in prompt:
            raise RefusedError("Not allowed.")
        return super().generate(prompt, references, seed)


class Turning(WorldModel):
    is_simulator = True

    def generate(self, prompt, references, seed, first_frame, camera):
        red = first_frame.getpixel((0, 0))[0] // 2 + 20 * len(references)
        colours = np.uint8([(red, 128 + 100 * p[0, 0], 128 + 100 * p[0, 2]) for p in camera.poses])
        frames = np.tile(colours[:, None, None], (1, 12, 128, 1))
        return Rendering(frames, camera.fps, report={"true_poses": camera.poses.round(6).tolist()})
