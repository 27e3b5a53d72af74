"""Wan VACE: references go straight to the video model, and there is no keyframe."""

from collections.abc import Sequence

from generators.diffusion import seeded
from generators.wan import WanModel
from testbed import ReferenceImage, Rendering


class WanVace(WanModel):
    _pipeline_class = "WanVACEPipeline"

    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        images = [reference.image for reference in references]
        frames = self._sample(prompt, seeded(seed), reference_images=images or None)
        return Rendering(frames, self._fps, report=self._report())
