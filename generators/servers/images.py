"""`keyframe=server`"""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from adapters.servers.connection import AttemptError, Connection
from generators.keyframe_first import Keyframe
from generators.servers import probes
from generators.servers.replicas import ServedStage, Upload, failure
from memreel.common.errors import ContractError
from testbed import ReferenceImage
from testbed.components import Probe
from testbed.loop.render_queue import current_shot
from testbed.video.pictures import png_of, without_transparency

_STEPS = "num_inference_steps"


class ServedPainter(ServedStage):
    """Paints on a server: by an edit of the references, or without any by a generation."""

    overlaps = True

    def __init__(
        self,
        *,
        width: int = 832,
        height: int = 480,
        steps: int | None = None,
        guidance: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.size = width, height
        self._sampling = {_STEPS: steps, "guidance_scale": guidance}

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        return Keyframe(self._painted(prompt, [r.image for r in references], seed))

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        found = super().probe(budget, earlier)
        if "vllm" in self._engines and _STEPS not in (
            *self._fields(**self._sampling),
            *found.agreed,
        ):
            objection = (
                "vLLM-Omni applies --default-sampling-params only to shots with references, so "
                "conditions could be sampled unequally. Set keyframe.steps, and keyframe.guidance "
                "if the model uses it."
            )
            return replace(found, objection=objection)
        return found

    def _probed(self, budget: int) -> Probe:
        replicas, given = [*self._replicas], self._fields(**self._sampling)
        found = probes.probe_painter(self._painted, replicas, budget, self._overlapping_jobs)
        if not found.sample:
            return found
        unset = [field for field in self._sampling if field not in given]
        return replace(found, agreed=probes.agreed_defaults(self._painted, replicas[0], unset))

    def _fixed_renders(self, at: str) -> list[Image.Image]:
        return probes.fixed_pictures(self._painted, at)

    def _painted(
        self,
        prompt: str,
        pictures: Sequence[Image.Image],
        seed: int,
        at: str | None = None,
        /,
        **sampling: float,
    ) -> Image.Image:
        size = "{}x{}".format(*self.size)
        # SGLang and FastVideo would otherwise send a link to a JPEG.
        reply = {"response_format": "b64_json", "output_format": "png"}
        fields = (
            self._fields(prompt=prompt, size=size, seed=seed, **self._sampling, **reply) | sampling
        )
        uploads = [("image", (f"{i}.png", png_of(p), "image/png")) for i, p in enumerate(pictures)]
        receipt = self._receipt(fields, uploads)
        if png := receipt.read(".png"):
            return _decoded(png)
        with self._slot(at) as key:
            self._wait_until_idle(replica := self._replicas[key])
            image = self._requested(replica, fields | {"model": self._model_of(replica)}, uploads)
        if image.size != self.size:
            raise ContractError(
                f"{replica.shown} painted {image.width}x{image.height}, and not {size}. Set "
                "keyframe.width and keyframe.height to a size that its model takes."
            )
        receipt.write(".png", png_of(image))
        return image

    def _requested(
        self, replica: Connection, fields: dict[str, Any], uploads: Sequence[Upload]
    ) -> Image.Image:
        def attempt() -> Image.Image:
            if uploads:
                return replica.ask("POST", "images/edits", _picture_in, data=fields, files=uploads)
            try:
                return replica.ask("POST", "images/generations", _picture_in, json=fields)
            except AttemptError as error:
                if error.status not in (404, 405):
                    raise
            # FastVideo has this route under another name.
            return replica.ask("POST", "images", _picture_in, json=fields)

        try:
            return replica.retried(attempt, sleep=current_shot().render_queue.sleep)
        except AttemptError as error:
            raise failure(replica, error) from error


def _picture_in(reply: Any) -> Image.Image:
    return _decoded(base64.b64decode(reply["data"][0]["b64_json"]))


def _decoded(content: bytes) -> Image.Image:
    try:
        return without_transparency(
            Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP"))
        )
    except OSError as error:
        raise ValueError("the reply holds no picture") from error
