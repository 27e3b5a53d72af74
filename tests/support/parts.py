"""Memories and generators that tests load from this file, as a user's would be."""

import hashlib
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image

from memories import Recency
from testbed import Reference, Rendering


class Noise:
    """Pixels that depend on the prompt, the seed and every reference.

    Faults come from the environment, so that they are no part of a run's identity.
    """

    def generate(self, prompt, references, seed):
        time.sleep(float(os.environ.get("NOISE_SLEEP", 0)))
        key = repr([prompt, seed, [r.image.tobytes() for r in references]])
        salt = os.environ.get("NOISE_SALT", "")
        entropy = int(hashlib.sha256((key + salt).encode()).hexdigest()[:16], 16)
        frames = np.random.default_rng(entropy).random((4, 4, 8, 3)).repeat(8, 1).repeat(8, 2)
        trigger, _, fault = os.environ.get("NOISE_FAULT", "").partition("|")
        if trigger and trigger in prompt:
            if fault == "nan":
                frames[2, 0, 0, 0] = np.nan
            elif fault == "black":
                frames[:] = 0
            elif not fault or not Path(fault).exists():
                Path(fault or os.devnull).touch()
                raise RuntimeError("out of memory")
        return Rendering(frames, 2)


class Pointer:
    """Returns the references that it is told to, from shot 2 on."""

    def __init__(self, references):
        self.references = references

    def select(self, shot, budget):
        return [Reference(*fields) for fields in self.references] if shot.index >= 2 else []

    def observe(self, shot, clip):
        pass


class Blanked(Recency):
    """The same pointers as `recency`, with every pixel grey."""

    def select(self, shot, budget):
        blank = Image.new("RGB", (512, 288), "grey")
        return [Reference(r.shot, r.seconds, image=blank) for r in super().select(shot, budget)]


class Counting:
    """Its choice depends on how often it was asked, so only its state can resume it."""

    def __init__(self):
        self.asked = 0

    def select(self, shot, budget):
        self.asked += 1
        return [Reference(self.asked % shot.index, 0.1 * self.asked)] if shot.index else []

    def observe(self, shot, clip):
        if os.environ.get("COUNTING_FAULT") == str(shot.index):
            raise ValueError("cannot observe")

    def state(self):
        return {"asked": self.asked}

    def restore(self, state):
        self.asked = state["asked"]
