"""How alike one shot's references are, for view repetition and appearance similarity."""

import numpy as np

from adapters import FrameEncoder
from analysis.measures.base import Measure, Values
from testbed import Run


class ReferenceViews(Measure):
    def __init__(self, frame_encoder: FrameEncoder) -> None:
        self._encoder = frame_encoder

    def measure(self, run: Run, shot: int) -> Values:
        images = run.reference_images(shot)
        if len(images) < 2:
            return {"cosines": [[1.0]] * len(images)}
        # One at a time, so that a still which many runs chose is embedded once.
        vectors = np.vstack([self._encoder.embed_images([image]) for image in images])
        return {"cosines": (vectors.astype(float) @ vectors.T).round(4).tolist()}
