from pathlib import Path

import numpy as np

from memreel import Answer, Rendering, StreamingGenerator, Verdict


def grey(level):
    return Rendering(
        np.uint8([level % 200 + 20, 9])[:, None, None, None]
        .repeat(16, 1)
        .repeat(16, 2)
        .repeat(3, 3),
        2,
    )


class Streaming(StreamingGenerator):
    def start(self, seed):
        self.level = seed

    def generate(self, prompt, references, seed):
        self.level += len(prompt) + 40 * len(references)
        return grey(self.level)


class Hosted:
    def __init__(self, weights, url, api_key):
        self.level = len(Path(weights).read_bytes())

    def generate(self, prompt, references, seed):
        return grey(self.level + 7 * seed + 40 * len(references) + len(prompt))


class Bright:
    def frames_to_see(self, clip):
        return [0]

    def judge(self, question, frames):
        level = frames[0].getpixel((0, 0))[0] // 8
        if level % 7 == 3:
            return Verdict(parse_error=True)
        seen = {c.entity_id: (level + ord(c.entity_id)) % 3 > 0 for c in question.roster}
        return Verdict(answers={eid: Answer(present=present) for eid, present in seen.items()})
