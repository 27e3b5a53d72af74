"""Wan VACE: references go straight to the video model, and there is no keyframe."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from generators.diffusion import seeded
from generators.wan import WanModel
from testbed import ReferenceImage, Rendering
from testbed.video.encode import as_uint8


class WanVace(WanModel):
    overlaps = True
    _pipeline_class = "WanVACEPipeline"
    _dynamic_shapes = True

    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        images = [reference.image for reference in references]
        frames = self._sample(prompt, seeded(seed), reference_images=images or None)
        return Rendering(as_uint8(frames.permute(0, 2, 3, 1)), self._fps, report=self._report())

    def _warm_up_calls(self) -> list[dict[str, Any]]:
        sampling = self._sampling() | {"num_inference_steps": 1}
        blank = Image.new("RGB", self._size)
        return [sampling | {"reference_images": images} for images in ([blank], None)]

    def _profile_transformer(self, transformer: Any, budget: int) -> object:
        # Each reference is one more latent frame.
        latent = (self._latent[0] + budget, *self._latent[1:])
        inputs = self._empty_inputs(transformer.config, latent)
        control = inputs["hidden_states"].new_empty(1, transformer.config.vace_in_channels, *latent)
        return transformer(**inputs, control_hidden_states=control)
