"""MiniMax-H3 through diffusers: from a keyframe, or straight from the references."""

from collections.abc import Hashable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from PIL import Image

from adapters.hub.checkpoints import Checkpoint
from generators.captions import CaptionTemplate
from generators.diffusion import Source, check_size, seeded
from generators.references import pad_to_aspect_limit
from generators.runtime import Runtime, library_class
from generators.whole_pipelines import WholePipeline
from memreel.common.errors import ContractError
from testbed import MemreelError, ReferenceImage, Rendering
from testbed.contracts import SENT_PROMPT
from testbed.video.encode import as_uint8

_INDEX = "modular_model_index.json"
_FPS, _MAX_REFERENCES = 24, 9
#: 17n + 5, from 5 to 15 seconds.
_FRAME_COUNTS = range(124, 15 * _FPS + 1, 17)


class _H3(WholePipeline):
    _role, _pipeline_class = "video", "MiniMaxH3Blocks"
    #: The checkpoint's components that this variant does not use.
    _unused: tuple[str, ...] = ()
    _setting = "generator"

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        width: int = 832,
        height: int = 480,
        frames: int = 124,
        steps: int = 50,
        reference_side: int = 2048,
        caption_template: str | None = None,
        device: str = "cuda",
        dtype: str = "bfloat16",
        offload: str = "none",
        attention: str = "sdpa",
        compile: bool | str = False,
    ) -> None:
        runtime = Runtime.validated(device, dtype, offload, attention, compile)
        super().__init__(Checkpoint(str(model), revision, _INDEX), runtime)
        check_size(self._setting, width, height, 32)
        if frames not in _FRAME_COUNTS:
            raise MemreelError(f"frames={frames} does not fit H3. Use 124, 141 and so on, to 345.")
        self._reference_side, self._captions = reference_side, CaptionTemplate(caption_template)
        self._sampling = {"width": width, "height": height, "num_frames": frames}
        self._sampling["num_inference_steps"] = steps

    def _sample(self, prompt: str, seed: int, **inputs: Any) -> Any:
        pipeline, inputs = self.load(), inputs | self._sampling
        with self._runtime.gpu_context():
            videos = pipeline(
                prompt=prompt, generator=seeded(seed), output_type="np", output="videos", **inputs
            )
        return as_uint8(videos[0])

    def _cache_key(self) -> Hashable:
        return self._unused, self._reference_side

    def _sources(self) -> dict[str, Source]:
        return {
            name: Source(self._checkpoint, library_class(*entry[:2]), name, self._runtime.dtype)
            for name, entry in self._checkpoint.config(_INDEX).items()
            if isinstance(entry, list) and entry[0] and name not in self._unused
        }

    def _new_pipeline(self) -> Any:
        pipeline = library_class("diffusers", self._pipeline_class)().init_pipeline()
        parts = {
            name: self._load_component(name, source) for name, source in self._sources().items()
        }
        pipeline.update_components(**parts, reference_image_short_edge=self._reference_side)
        pipeline.set_progress_bar_config(disable=True)
        return pipeline


class H3FromKeyframe(_H3):
    overlaps = True
    _unused, _setting = ("transformer_ref",), "video"

    def animate(self, keyframe: Image.Image, prompt: str, seed: int) -> Rendering:
        frames = self._sample(prompt, seed, image=keyframe)
        resized = [
            Image.fromarray(f).resize(keyframe.size, Image.Resampling.BILINEAR) for f in frames
        ]
        return Rendering(np.array(resized), _FPS)


class H3FromReferences(_H3):
    """Renders with H3 from references, or with its text-to-video transformer if there are none."""

    overlaps = True

    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        if len(references) > _MAX_REFERENCES:
            raise ContractError(f"H3 takes {_MAX_REFERENCES} references. Lower the budget.")
        reference_class = import_module(
            "diffusers.modular_pipelines.minimax_h3"
        ).MiniMaxH3ImageReference
        images = [
            reference_class(image=pad_to_aspect_limit(reference.image)) for reference in references
        ]
        prompt = self._captions.bind(prompt, references)
        frames = self._sample(prompt, seed, **({"references": images} if images else {}))
        return Rendering(frames, _FPS, report={SENT_PROMPT: prompt})
