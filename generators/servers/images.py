"""`keyframe=server`: a keyframe model behind OpenAI's image routes."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from adapters.servers.connection import AttemptError, Connection
from generators.captions import CaptionTemplate
from generators.keyframe_first import Keyframe
from generators.servers import probes
from generators.servers.replicas import ServedStage, Upload, request_error
from memreel.common.errors import ContractError
from testbed import ReferenceImage
from testbed.components import Probe
from testbed.contracts import SENT_PROMPT
from testbed.loop.render_queue import current_shot
from testbed.video.pictures import encode_png, without_transparency

_STEPS = "num_inference_steps"


class ServedPainter(ServedStage):
    """Paints on a server: `images/edits` with references, `images/generations` without."""

    overlaps = True
    kept_settings = ("caption_template",)

    def __init__(
        self,
        *,
        width: int = 832,
        height: int = 480,
        steps: int | None = None,
        guidance: float | None = None,
        caption_template: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.size, self._captions = (width, height), CaptionTemplate(caption_template)
        self._sampling = {_STEPS: steps, "guidance_scale": guidance}

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        prompt = self._captions.bind(prompt, references)
        image = self._render(prompt, [r.image for r in references], seed)
        return Keyframe(image, {SENT_PROMPT: prompt})

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        result = super().probe(budget, earlier)
        has_steps = _STEPS in self._fields(**self._sampling) or _STEPS in result.agreed
        if "vllm" in self._engines and not has_steps:
            objection = (
                "vLLM-Omni applies --default-sampling-params only to shots with references, so "
                "conditions could be sampled unequally. Set keyframe.steps, and keyframe.guidance "
                "if the model uses it."
            )
            return replace(result, objection=objection)
        return result

    def _run_probe(self, budget: int) -> Probe:
        replicas, configured = [*self._replicas], self._fields(**self._sampling)
        result = probes.probe_painter(self._render, replicas, budget, self._probe_concurrency)
        if not result.sample:
            return result
        unset = [field for field in self._sampling if field not in configured]
        return replace(result, agreed=probes.agreed_defaults(self._render, replicas[0], unset))

    def _fixed_renders(self, replica_key: str) -> list[Image.Image]:
        return probes.fixed_pictures(self._render, replica_key)

    def _render(
        self,
        prompt: str,
        pictures: Sequence[Image.Image],
        seed: int,
        replica_key: str | None = None,
        /,
        **sampling: float,
    ) -> Image.Image:
        size = "{}x{}".format(*self.size)
        # SGLang and FastVideo would otherwise send a link to a JPEG.
        response_options = {"response_format": "b64_json", "output_format": "png"}
        fields = (
            self._fields(prompt=prompt, size=size, seed=seed, **self._sampling, **response_options)
            | sampling
        )
        uploads = [
            ("image", (f"{i}.png", encode_png(p), "image/png")) for i, p in enumerate(pictures)
        ]
        receipt = self._receipt(fields, uploads)
        if png := receipt.read(".png"):
            return _decode_image(png)
        with self._slot(replica_key) as key:
            self._wait_until_idle(replica := self._replicas[key])
            image = self._request_image(
                replica, fields | {"model": self._resolve_model(replica)}, uploads
            )
        if image.size != self.size:
            raise ContractError(
                f"{replica.shown} painted {image.width}x{image.height}, and not {size}. Set "
                "keyframe.width and keyframe.height to a size that its model takes."
            )
        receipt.write(".png", encode_png(image))
        return image

    def _request_image(
        self, replica: Connection, fields: dict[str, Any], uploads: Sequence[Upload]
    ) -> Image.Image:
        def attempt() -> Image.Image:
            if uploads:
                return replica.ask(
                    "POST", "images/edits", _parse_image_reply, data=fields, files=uploads
                )
            try:
                return replica.ask("POST", "images/generations", _parse_image_reply, json=fields)
            except AttemptError as error:
                if error.status not in (404, 405):
                    raise
            # FastVideo has this route under another name.
            return replica.ask("POST", "images", _parse_image_reply, json=fields)

        try:
            return replica.retried(attempt, sleep=current_shot().render_queue.sleep)
        except AttemptError as error:
            raise request_error(replica, error) from error


def _parse_image_reply(reply: Any) -> Image.Image:
    return _decode_image(base64.b64decode(reply["data"][0]["b64_json"]))


def _decode_image(content: bytes) -> Image.Image:
    try:
        return without_transparency(
            Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP"))
        )
    except OSError as error:
        raise ValueError("the reply holds no picture") from error
