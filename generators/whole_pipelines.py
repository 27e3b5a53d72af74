"""Pipelines whose text encoder also sees the pictures, so that no prompt is encoded ahead."""

import inspect
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from PIL import Image

from adapters.hub.checkpoints import Checkpoint
from adapters.hub.meta_model import bytes_of
from adapters.machine.offload import repeated_blocks
from generators.diffusion import INDEX, DiffusionModel, seeded
from generators.keyframe_first import Keyframe
from generators.runtime import Runtime, library_class
from memreel.common.errors import ContractError
from testbed import MemreelError, ReferenceImage
from testbed.components import Footprint
from testbed.video.encode import as_uint8


class WholePipeline(DiffusionModel):
    _lengths_vary = True

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        pass

    def footprints(self, budget: int) -> Iterator[Footprint]:
        """Yield the weights alone, since the shapes of its activations are not known here."""
        for source in self._sources().values():
            if source.is_network:
                network = source.skeleton()
                blocks = [bytes_of(block.parameters()) for block in repeated_blocks(network)]
                rest = bytes_of(network.parameters()) - sum(blocks) + max(blocks, default=0)
                yield source.checkpoint.footprint(network, source.subfolder, weights_by_block=rest)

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
        device: str = "cuda",
        dtype: str = "bfloat16",
        offload: str = "none",
        attention: str = "sdpa",
        compile: bool | str = False,
    ) -> None:
        runtime = Runtime.checked(device, dtype, offload, attention, compile)
        super().__init__(Checkpoint(str(model), revision, INDEX), runtime)
        self._pipeline_class = self._checkpoint.config(INDEX)["_class_name"]
        self.size, self._references_as = (width, height), references_as
        self._arguments = {**(arguments or {}), "width": width, "height": height}

    def check(self) -> None:
        super().check()
        taken = inspect.signature(library_class("diffusers", self._pipeline_class).__call__)
        for name in (self._references_as, *self._arguments):
            if name not in taken.parameters:
                raise MemreelError(
                    f"{self._pipeline_class} takes no {name}. "
                    "Check keyframe.references_as and keyframe.arguments."
                )

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        pipeline, pictures = self.load(), [reference.image for reference in references]
        given = self._arguments | ({self._references_as: pictures} if pictures else {})
        with self._runtime.recovering():
            made = pipeline(prompt=prompt, generator=seeded(seed), output_type="np", **given).images
        if made.shape[:3] != (1, *self.size[::-1]):
            raise ContractError(
                f"{self._pipeline_class} made pictures of shape {made.shape}, and not one of "
                f"{self.size}. Choose a size that it keeps. If it takes a list as a batch, use "
                "budget=1."
            )
        # Some pipelines also paint transparency.
        return Keyframe(Image.fromarray(as_uint8(made[..., :3])[0]))

    def _variant(self) -> Hashable:
        return "whole"

    def _new_pipeline(self) -> Any:
        parts = {name: self._loaded(name, source) for name, source in self._sources().items()}
        return self._assembled(self._pipeline_class, parts)
