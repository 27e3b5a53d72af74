"""Quality over the whole video, as the mean over two-second chunks."""

import itertools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2
import numpy as np
from PIL import Image

from analysis.revisit.compute import Values
from analysis.revisit.frames import Frames, Pixels
from analysis.revisit.loop.case import LoopCase
from analysis.revisit.pixels import downscale
from memreel.common.errors import MemreelError


def chunk_ranges(count: int, fps: float) -> list[range]:
    """Split the frames into two-second chunks. The last one ends with the video."""
    length = min(count, max(1, round(2 * fps)))
    starts = {*range(0, count - length + 1, length), count - length}
    return [range(start, start + length) for start in sorted(starts)]


def _encode_chunks(case: LoopCase) -> list[Path]:
    """Re-encode the chunks as published, since these scores are sensitive to the codec."""
    if "chunks" not in case.shared:
        # The folder is deleted when the case is garbage-collected.
        scratch, paths, frames = tempfile.TemporaryDirectory(prefix="memreel-"), [], case.frames
        for numbers in chunk_ranges(len(frames), frames.fps):
            paths.append(Path(scratch.name) / f"{numbers.start}.mp4")
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), frames[0].shape[1::-1]
            writer = cv2.VideoWriter(str(paths[-1]), codec, frames.fps, size)
            if not writer.isOpened():
                raise MemreelError("This build of OpenCV cannot write mp4v. Install PyPI's.")
            for number in numbers:
                writer.write(cv2.cvtColor(frames[number], cv2.COLOR_RGB2BGR))
            writer.release()
        case.shared["chunks"] = scratch, paths
    return list(case.shared["chunks"][1])


def _mean_over_chunks(case: LoopCase, score: Callable[[Sequence[Pixels]], float]) -> float:
    chunks = map(Frames, _encode_chunks(case))
    return fmean(score([chunk[number] for number in range(len(chunk))]) for chunk in chunks)


def aesthetic_quality(case: LoopCase, scorer: Any) -> Values:
    score = _mean_over_chunks(case, lambda chunk: scorer.mean_score([*map(Image.fromarray, chunk)]))
    return {"long_sequence_aesthetic_quality": score}


def imaging_quality(case: LoopCase, scorer: Any) -> Values:
    def score(chunk: Sequence[Pixels]) -> float:
        small = [Image.fromarray(downscale(frame, 512, cv2.INTER_LINEAR)) for frame in chunk]
        return float(scorer.mean_score(small))

    return {"long_sequence_imaging_quality": _mean_over_chunks(case, score)}


def motion_smoothness(case: LoopCase, interpolator: Any) -> Values:
    return {
        "long_sequence_motion_smoothness": fmean(map(interpolator.smoothness, _encode_chunks(case)))
    }


def dynamic_degree(case: LoopCase, raft: Any) -> Values:
    def moves(first: Pixels, second: Pixels) -> bool:
        speeds = np.linalg.norm(raft.flow(first / 127.5 - 1, second / 127.5 - 1), axis=-1).ravel()
        fastest = np.sort(speeds)[-max(1, int(0.05 * len(speeds))) :]
        return bool(fastest.mean() > 6 * min(first.shape[:2]) / 256)

    def is_dynamic(chunk: Sequence[Pixels]) -> float:
        sampled = chunk[:: max(1, round(case.frames.fps / 8))]
        moving = sum(itertools.starmap(moves, itertools.pairwise(sampled)))
        return float(moving >= max(1, round(len(sampled) / 4)))

    return {"long_sequence_dynamic_degree": _mean_over_chunks(case, is_dynamic)}
