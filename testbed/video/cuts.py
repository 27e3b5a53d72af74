"""Find a film's cuts, and make segments of the shots between them."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.video.decode import decode
from testbed.video.transitions import GradualTransitions

#: The benchmark's limit.
LONGEST_SECONDS = 15.0
_SHORTEST_SECONDS = 2.0
_FEWEST_FRAMES = 6
_WIDTH, _HEIGHT = 192, 108
#: The detector counts in frames, so any rate will do.
_NOMINAL_FPS = 24.0

Span = tuple[float, float]


def find_cuts(film: Path) -> list[float]:
    """Return the time at which each shot starts, and then the film's end."""
    from scenedetect import AdaptiveDetector, FrameTimecode

    # Hue and saturation are two thirds of the usual score, and a grey film has neither.
    detectors = [
        AdaptiveDetector(min_scene_len=_FEWEST_FRAMES, luma_only=luma) for luma in (False, True)
    ]
    gradual, hard, starts, end = GradualTransitions(), set[int](), list[float](), 0.0
    for number, frame in enumerate(decode(film, threads=0)):
        starts.append(frame.start)
        small, end = frame.raw.to_ndarray(format="bgr24", width=_WIDTH, height=_HEIGHT), frame.end
        gradual.add(small)
        for detector in detectors:
            found = detector.process_frame(FrameTimecode(number, _NOMINAL_FPS), small)
            hard.update(cut.frame_num for cut in found)
    if not end:
        raise MemreelError(f"{film} holds no video frames. Replace the file.")
    cuts = [0]
    for number in sorted(gradual.with_cuts(hard)):
        if number - cuts[-1] >= _FEWEST_FRAMES:
            cuts.append(number)
    return [*(starts[number] for number in cuts), end]


def segments_between(cuts: Sequence[float]) -> list[Span]:
    """Make segments: very short shots join the one before, and long takes are split evenly."""
    bounds = [cuts[0]]
    for cut, next_cut in itertools.pairwise(cuts[1:]):
        is_short = min(cut - bounds[-1], next_cut - cut) < _SHORTEST_SECONDS
        if not is_short or next_cut - bounds[-1] > LONGEST_SECONDS:
            bounds.append(cut)
    times = []
    for start, end in itertools.pairwise([*bounds, cuts[-1]]):
        # Rounding to a millisecond must not take one past the limit.
        parts = math.ceil((end - start) / (LONGEST_SECONDS - 0.002))
        times += [round(start + (end - start) * part / parts, 3) for part in range(parts)]
    return list(itertools.pairwise([*times, round(cuts[-1], 3)]))
