"""FLUX.2 klein as a keyframe model, through diffusers."""

import json
import math
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageOps

from adapters.devices import torch_dtype
from adapters.hub import Checkpoint
from generators.diffusion import Runtime, check_size, diffusers_class, seeded
from generators.keyframe_first import Keyframe
from testbed import ReferenceImage
from testbed.encoding import as_uint8

# The pipeline's own limits for a reference.
_MIN_SIDE, _MAX_ASPECT, _MAX_AREA = 64, 8, 1024 * 1024


class FluxKlein:
    """References go in as images, in rank order. The prompt never mentions them."""

    runtime_settings = ("model", "revision", "offload")

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        kv: bool = False,
        width: int = 832,
        height: int = 480,
        steps: int = 4,
        guidance: float = 1.0,
        style: str = "cinematic film still",
        device: str = "cuda",
        dtype: str = "bfloat16",
        offload: str = "none",
        attention: str = "sdpa",
    ) -> None:
        self._runtime = Runtime.checked(device, dtype, offload, attention)
        self._checkpoint = Checkpoint(str(model), revision, "model_index.json")
        # Latents are packed in 2x2 patches.
        self._multiple = 2 ** len(self._checkpoint.config("vae/config.json")["block_out_channels"])
        check_size("keyframe", width, height, self._multiple)
        self.size = width, height
        self._class_name = "Flux2KleinKVPipeline" if kv else "Flux2KleinPipeline"
        self._style = style
        # The KV pipeline is distilled for guidance and takes no scale.
        self._sampling = {"num_inference_steps": steps} | (
            {} if kv else {"guidance_scale": guidance}
        )

    def fingerprint(self) -> dict[str, str]:
        return self._checkpoint.fingerprint()

    def load(self) -> Any:
        def from_disk() -> Any:
            dtype = torch_dtype(self._runtime.dtype)
            return self._checkpoint.load(diffusers_class(self._class_name), dtype=dtype)

        return self._runtime.pipeline("keyframe", (self._class_name, self._checkpoint), from_disk)

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        images = [self._fitted(reference.image) for reference in references]
        scene = {"scene": prompt, "subjects": [], "style": self._style}
        output = self.load()(
            prompt=json.dumps(scene, ensure_ascii=False),
            image=images or None,
            # Left out, the size would be taken from the first reference.
            width=self.size[0],
            height=self.size[1],
            generator=seeded(seed),
            output_type="np",
            **self._sampling,
        )
        report = {"reference_sizes": [list(image.size) for image in images]}
        return Keyframe(Image.fromarray(as_uint8(output.images)[0]), {"flux": report})

    def _fitted(self, image: Image.Image) -> Image.Image:
        """Bring a reference within the limits here, where the result can be recorded.

        Left to itself the pipeline refuses small crops, and shrinks and trims others unannounced.
        """
        shortest = math.ceil(max(image.size) / (_MAX_ASPECT / 2))
        if min(image.size) < shortest:
            padded = (max(image.width, shortest), max(image.height, shortest))
            image = ImageOps.pad(image, padded, color="grey")
        scale = max(1.0, _MIN_SIDE / min(image.size))
        scale = min(scale, math.sqrt(_MAX_AREA / (image.width * image.height)))
        width, height = (
            max(_MIN_SIDE, int(side * scale) // self._multiple * self._multiple)
            for side in image.size
        )
        return image.resize((width, height), Image.Resampling.LANCZOS)
