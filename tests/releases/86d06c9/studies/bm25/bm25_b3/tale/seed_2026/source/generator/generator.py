import numpy as np

from testbed import Rendering


class Grey:
    def generate(self, prompt, references, seed):
        level = (7 * seed + 40 * len(references)) % 200 + 20
        return Rendering(np.full((2, 16, 16, 3), level, np.uint8) + np.uint8([[[[0]]], [[[9]]]]), 2)
