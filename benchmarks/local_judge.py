"""How well and how fast the local judge answers about frames of Big Buck Bunny.

python -m benchmarks.local_judge FILM MODEL [--device cuda --dtype bfloat16]
"""

import argparse
import time

import numpy as np

from analysis.judges.local_vlm import LocalVlmJudge
from testbed import Clip
from testbed.judge import Candidate, Question

_LOOKS = {
    "rabbit": "a big white rabbit",
    "rodent": "a small dark grey rodent",
    "squirrel": "a brown squirrel",
    "fruit": "a large round orange fruit",
    "stream": "a stream of water",
    "title": "white lettering",
    "car": "a red car",
    "woman": "a woman in a blue coat",
}
#: What the film shows at each second. Model-labelled.
_SHOWN = {
    13: "stream",
    22: "title",
    52: "rabbit",
    63: "rabbit",
    150: "rodent",
    255: "rabbit",
    380: "squirrel",
    420: "fruit",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("film")
    parser.add_argument("model")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()
    frames = Clip.open(options.film).frames(list(_SHOWN))
    roster = tuple(
        Candidate(entity_id=f"E{number}", name=name, kind="prop", appearance=look, ask_count=True)
        for number, (name, look) in enumerate(_LOOKS.items(), 1)
    )
    truth = np.array([c.name == shown for shown in _SHOWN.values() for c in roster])
    for mode in ("roster", "yes_no"):
        judge = LocalVlmJudge(options.model, device=options.device, dtype=options.dtype, mode=mode)
        judge.judge(Question(roster=roster), frames[:1])
        start = time.perf_counter()
        verdicts = [judge.judge(Question(roster=roster), [frame]) for frame in frames]
        seconds = (time.perf_counter() - start) / len(frames)
        answers = [answer for verdict in verdicts for answer in verdict.answers.values()]
        predicted = np.array([bool(answer.present) for answer in answers])
        scores = np.array([0.5 if a.score is None else a.score for a in answers])
        auc = (np.sign(scores[truth][:, None] - scores[~truth]).mean() + 1) / 2
        print(
            f"{mode}: found {predicted[truth].sum()} of {truth.sum()}, false alarms "
            f"{predicted[~truth].sum()} of {(~truth).sum()}, AUC {auc:.2f}, "
            f"unparsable {sum(v.parse_error for v in verdicts)}, {seconds:.1f} s a picture"
        )
    start = time.perf_counter()
    for candidate in roster:
        judge.judge(Question(roster=(candidate,)), frames[:1])
    print(f"yes_no, each question in a call of its own: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
