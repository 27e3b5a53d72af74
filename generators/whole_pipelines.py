"""Pipelines whose text encoder also sees the images, so prompts cannot be encoded in advance."""

import inspect
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from PIL import Image

from adapters.hub.checkpoints import Checkpoint
from adapters.hub.meta_model import total_bytes
from adapters.machine.offload import repeated_blocks
from generators.captions import CaptionTemplate
from generators.diffusion import INDEX, DiffusionModel, seeded
from generators.keyframe_first import Keyframe
from generators.runtime import Runtime, library_class
from memreel.common.errors import ContractError
from testbed import MemreelError, ReferenceImage
from testbed.components import Footprint
from testbed.contracts import SENT_PROMPT
from testbed.video.encode import as_uint8


class WholePipeline(DiffusionModel):
    _dynamic_shapes = True
    kept_settings = ("compile", "caption_template")

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        pass

    def footprints(self, budget: int) -> Iterator[Footprint]:
        """Yield only the weights' footprint, since the activation shapes are unknown."""
        for source in self._sources().values():
            if source.is_network:
                network = source.meta_model()
                blocks = [total_bytes(block.parameters()) for block in repeated_blocks(network)]
                resident_bytes = (
                    total_bytes(network.parameters()) - sum(blocks) + max(blocks, default=0)
                )
                yield source.checkpoint.footprint(
                    network, source.subfolder, weights_by_block=resident_bytes
                )

    def _texts(self, prompt: str) -> dict[str, str]:
        return {}


class ImagePipeline(WholePipeline):
    """Any diffusers pipeline that takes a prompt, a size and a list of pictures, as a keyframe."""

    overlaps = True
    _role = "keyframe"

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        width: int = 832,
        height: int = 480,
        references_as: str = "image",
        arguments: Mapping[str, Any] | None = None,
        caption_template: str | None = None,
        device: str = "cuda",
        dtype: str = "bfloat16",
        offload: str = "none",
        attention: str = "sdpa",
        compile: bool | str = False,
    ) -> None:
        runtime = Runtime.validated(device, dtype, offload, attention, compile)
        super().__init__(Checkpoint(str(model), revision, INDEX), runtime)
        self._pipeline_class = self._checkpoint.config(INDEX)["_class_name"]
        self.size, self._references_as = (width, height), references_as
        self._captions = CaptionTemplate(caption_template)
        self._arguments = {**(arguments or {}), "width": width, "height": height}

    def check(self) -> None:
        super().check()
        signature = inspect.signature(library_class("diffusers", self._pipeline_class).__call__)
        for name in (self._references_as, *self._arguments):
            if name not in signature.parameters:
                raise MemreelError(
                    f"{self._pipeline_class} takes no {name}. "
                    "Check keyframe.references_as and keyframe.arguments."
                )

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        pipeline, pictures = self.load(), [reference.image for reference in references]
        arguments = self._arguments | ({self._references_as: pictures} if pictures else {})
        prompt = self._captions.bind(prompt, references)
        with self._runtime.gpu_context():
            images = pipeline(
                prompt=prompt, generator=seeded(seed), output_type="np", **arguments
            ).images
        if images.shape[:3] != (1, *self.size[::-1]):
            raise ContractError(
                f"{self._pipeline_class} returned images of shape {images.shape}, not one image of "
                f"{self.size}. Choose a size that it supports. If it treats a list as a batch, "
                "use budget=1."
            )
        # Some pipelines also paint transparency.
        return Keyframe(Image.fromarray(as_uint8(images[..., :3])[0]), {SENT_PROMPT: prompt})

    def _cache_key(self) -> Hashable:
        return "whole"

    def _new_pipeline(self) -> Any:
        parts = {
            name: self._load_component(name, source) for name, source in self._sources().items()
        }
        return self._assemble_pipeline(self._pipeline_class, parts)
