"""Memories and generators that tests load from this file, as a user's would be."""

import hashlib
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from memories import Recency
from testbed import Reference, Rendering, Selection
from testbed.judge import Answer, Verdict

LAMPS = {"Red": 0, "Blue": 2}


class Noise:
    """Pixels that depend on the prompt, the seed and every reference.

    Faults come from the environment, so that they are no part of a run's identity.
    """

    overlaps = True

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


class Lamps:
    """A world of one red and one blue lamp, with a fault to plant at each stage.

    A lamp is lit where the prompt describes it, or names it while a reference shows it.
    """

    def generate(self, prompt, references, seed):
        keyframe = np.zeros((32, 32, 3), np.uint8)
        for name, channel in LAMPS.items():
            referenced = any(np.asarray(r.image)[..., channel].mean() > 100 for r in references)
            named = name in prompt
            lit = (
                f"{name}（" in prompt or (named and referenced) or (named and "unbidden" in prompt)
            )
            keyframe[..., channel] = 220 * (lit and "unpainted" not in prompt)
        frames = np.stack([keyframe * ("fading" not in prompt)] * 2)
        return Rendering(frames, 2, Image.fromarray(keyframe))


class LampJudge:
    def __init__(self, blind_to=None):
        self.name, self.blind_to = f"lamps{bool(blind_to):d}", blind_to

    def frames_to_see(self, clip):
        return [clip.frame_count - 1]

    def judge(self, question, frames):
        lit = {n: np.asarray(frames[0])[..., c].mean() > 100 for n, c in LAMPS.items()}
        blind = self.blind_to is not None and self.blind_to in (question.prompt or "")
        return Verdict(
            answers={
                c.entity_id: Answer(present=lit[c.name] and not blind) for c in question.roster
            }
        )


class Told:
    """Picks the shots that the prompt lists, as in "see 0 2"."""

    def select(self, shot, budget):
        return [Reference(int(n), 0.25) for n in shot.prompt.partition("see ")[2].split()]

    def observe(self, shot, clip):
        pass


class FirstFrame:
    """A judge whose answers follow from the pixels, and mean nothing."""

    def frames_to_see(self, clip):
        return [0]

    def judge(self, question, frames):
        digest = hashlib.sha256(frames[0].tobytes()).digest()
        answers = {
            c.entity_id: Answer(present=digest[i] > 99) for i, c in enumerate(question.roster)
        }
        return Verdict(answers=answers)


class Wordy(Recency):
    """Adds the environment's words to what `recency` selects, from shot 1 on."""

    def select(self, shot, budget):
        words = os.environ.get("WORDY_TEXT", "It is raining.")
        return Selection(super().select(shot, budget), words if shot.index else "")


class Continuing(Noise):
    """Starts a continued clip from the given frame."""

    def continue_from(self, prompt, references, seed, first_frame):
        frames = self.generate(prompt, references, seed).frames
        frames[0] = np.asarray(first_frame) / 255
        return Rendering(frames, 2, report={"references": len(references)})


class Decaying:
    """Holds a photograph, and at each join does to it what `decay` names."""

    def __init__(self, photo, decay="none"):
        self.photo, self.decay = Image.open(photo).convert("RGB"), decay

    def generate(self, prompt, references, seed):
        return Rendering(np.stack([self.photo] * 3), 2)

    def continue_from(self, prompt, references, seed, first_frame):
        pixels = np.asarray(first_frame)
        later = {
            "none": pixels,
            "tint": (pixels * [1, 0.9, 0.8]).astype(np.uint8),
            "blur": np.asarray(first_frame.filter(ImageFilter.GaussianBlur(1.5))),
            "jump": pixels[:, ::-1],
        }[self.decay]
        return Rendering(np.stack([later if self.decay == "jump" else pixels, later, later]), 2)
