import sys

import numpy as np

import memreel

STEPS = 2


class Back:
    def select(self, shot, budget):
        return [memreel.Reference(max(0, shot.index - STEPS), 0.25)] if shot.index else []

    def observe(self, shot, clip):
        pass


class Fade:
    def generate(self, prompt, references, seed):
        frames = np.full((2, 16, 16, 3), seed % 200, np.uint8)
        frames[1] += 9
        return memreel.Rendering(frames, 2)


shots = int(sys.argv[1])
memreel.rollout(
    memory=Back,
    generator=Fade,
    stories="tale.yaml",
    out="studies/notebook",
    shots=shots,
    cache=None,
)
