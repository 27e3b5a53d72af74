"""A streaming generator: each shot dissolves from the last frame of the one before.

python rollout.py generator=examples/last_frame.py:FromLastFrame memory=recency shots=6
"""

import numpy as np

from generators import CutoutPainter
from memreel import Rendering, StreamingGenerator


class FromLastFrame(StreamingGenerator):
    is_simulator = keeps_keyframe = True

    def __init__(self, frames=8):
        self.painter, self.frames = CutoutPainter(), frames

    def start(self, seed):
        self.last = None

    def generate(self, prompt, references, seed):
        scene = self.painter.paint(prompt, references, seed)
        goal = np.asarray(scene.image) / 255
        first = goal if self.last is None else self.last
        weights = np.minimum(np.linspace(0, 3, self.frames), 1).reshape(-1, 1, 1, 1)
        frames = (1 - weights) * first + weights * goal
        self.last = frames[-1]
        return Rendering(frames, fps=4, keyframe=scene.image, report=scene.report)
