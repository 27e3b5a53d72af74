"""A memory and a generator for another interpreter. They import nothing from Memreel.

python rollout.py memory=process memory.python=/other/env/bin/python \\
    memory.target=examples/other_environment.py:FirstAndLast shots=12
"""

import random
from pathlib import Path


class FirstAndLast:
    """The middle of the newest shot, then of the first."""

    def __init__(self):
        self.middles = []

    def select(self, shot, budget):
        sources = sorted({0, shot.index - 1}, reverse=True) if self.middles else []
        return [{"shot": source, "seconds": self.middles[source]} for source in sources[:budget]]

    def observe(self, shot, clip):
        self.middles.append(clip.duration / 2)


class ColourFade:
    """Writes frames as image files. Returning {"clip": "video.mp4"} works too."""

    def generate(self, prompt, references, seed, folder):
        colour = random.Random(f"{seed} {prompt} {len(references)}").choices(range(200), k=3)
        frames = [Path(folder) / f"{step}.ppm" for step in range(8)]
        for step, path in enumerate(frames):
            path.write_bytes(b"P6 64 36 255\n" + bytes(c + 7 * step for c in colour) * (64 * 36))
        return {"frames": frames, "fps": 4}


class Continuing(ColourFade):
    """For generator=process_streaming: each shot depends on all the prompts before it."""

    def start(self, seed):
        self.so_far = []

    def generate(self, prompt, references, seed, folder):
        self.so_far.append(prompt)
        return super().generate(" ".join(self.so_far), references, seed, folder)
