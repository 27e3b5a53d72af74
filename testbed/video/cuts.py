"""Detect a film's cuts, and group the shots between them into segments."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.video.decode import decode
from testbed.video.transitions import GradualTransitions

#: The benchmark's limit.
LONGEST_SECONDS = 15.0
_MIN_SEGMENT_SECONDS = 2.0
_MIN_SHOT_FRAMES = 6
_WIDTH, _HEIGHT = 192, 108
#: The detector counts in frames, so any rate will do.
_NOMINAL_FPS = 24.0

Span = tuple[float, float]


def find_cuts(film: Path) -> list[float]:
    """Return the time at which each shot starts, and then the film's end."""
    from scenedetect import AdaptiveDetector, FrameTimecode

    # Hue and saturation are two thirds of the default score, so a grey film needs luma only.
    detectors = [
        AdaptiveDetector(min_scene_len=_MIN_SHOT_FRAMES, luma_only=luma) for luma in (False, True)
    ]
    gradual, hard_cuts, starts, end = GradualTransitions(), set[int](), list[float](), 0.0
    for number, frame in enumerate(decode(film, threads=0)):
        starts.append(frame.start)
        small, end = frame.raw.to_ndarray(format="bgr24", width=_WIDTH, height=_HEIGHT), frame.end
        gradual.add(small)
        for detector in detectors:
            detected = detector.process_frame(FrameTimecode(number, _NOMINAL_FPS), small)
            hard_cuts.update(cut.frame_num for cut in detected)
    if not end:
        raise MemreelError(f"{film} holds no video frames. Replace the file.")
    cuts = [0]
    for number in sorted(gradual.with_cuts(hard_cuts)):
        if number - cuts[-1] >= _MIN_SHOT_FRAMES:
            cuts.append(number)
    return [*(starts[number] for number in cuts), end]


def segments_between(cuts: Sequence[float]) -> list[Span]:
    """Make segments: very short shots join the one before, and long takes are split evenly."""
    bounds = [cuts[0]]
    for cut, next_cut in itertools.pairwise(cuts[1:]):
        is_short = min(cut - bounds[-1], next_cut - cut) < _MIN_SEGMENT_SECONDS
        if not is_short or next_cut - bounds[-1] > LONGEST_SECONDS:
            bounds.append(cut)
    times = []
    for start, end in itertools.pairwise([*bounds, cuts[-1]]):
        # The margin keeps rounding to milliseconds from pushing a segment over the limit.
        parts = math.ceil((end - start) / (LONGEST_SECONDS - 0.002))
        times += [round(start + (end - start) * part / parts, 3) for part in range(parts)]
    return list(itertools.pairwise([*times, round(cuts[-1], 3)]))
