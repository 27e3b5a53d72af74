"""`keyframe=server`: a keyframe model behind OpenAI's image routes."""

import base64
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from adapters.servers.connection import AttemptError, Connection
from generators.captions import CaptionTemplate
from generators.keyframe_first import Keyframe
from generators.references import fit_reference
from generators.servers import probes
from generators.servers.media import decode_picture
from generators.servers.openai import OpenAiJob, OpenAiStage
from testbed import ReferenceImage
from testbed.components import Probe
from testbed.contracts import SENT_PROMPT
from testbed.video.pictures import encode_png

_STEPS = "num_inference_steps"


class ServedPainter(OpenAiStage):
    """Paints on a server: `images/edits` with references, `images/generations` without."""

    overlaps = True
    kept_settings = ("caption_template",)
    _role = "keyframe"

    def __init__(
        self,
        *,
        width: int = 832,
        height: int = 480,
        steps: int | None = None,
        guidance: float | None = None,
        caption_template: str | None = None,
        image_field: str = "image",
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.size, self._captions = (width, height), CaptionTemplate(caption_template)
        self._image_field = image_field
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
        replicas = [*self._replicas]
        result = probes.probe_painter(self._render, replicas, budget, self._probe_concurrency)
        if not result.sample:
            return result
        return replace(
            result, agreed=probes.agreed_defaults(self._render, replicas[0], self._unset)
        )

    def _count_probe_renders(self, budget: int) -> int:
        return probes.painter_renders(
            len(self._replicas), budget, self._probe_concurrency, self._unset
        )

    @property
    def _unset(self) -> list[str]:
        return [field for field in self._sampling if field not in self._fields(**self._sampling)]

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
        # Receipts are named by the pictures as they were given, before any is fitted.
        given, uploads = [encode_png(picture) for picture in pictures], []
        for i, (picture, png) in enumerate(zip(pictures, given, strict=True)):
            fitted = fit_reference(picture)
            content = png if fitted.size == picture.size else encode_png(fitted)
            uploads.append((self._image_field, (f"{i}.png", content, "image/png")))
        return self._request(_ImageJob(self, fields, uploads), given, replica_key)


class _ImageJob(OpenAiJob[Image.Image]):
    """Its handle is the whole reply, which is saved before any attempt to read it."""

    suffix, is_synchronous = ".png", True
    _stage: ServedPainter

    def submit(self, replica: Connection, handle: str | None) -> str:
        return self._post(replica).decode(errors="replace")

    def is_done(self, replica: Connection, handle: str) -> bool:
        return True

    def download(self, replica: Connection, handle: str) -> bytes:
        try:
            picture = json.loads(handle)["data"][0]
            text = picture.get("b64_json") or picture["url"]
            if not picture.get("b64_json") and not text.startswith("data:"):
                return replica.download(text)
            # Some servers send a data URI, or leave out the padding.
            return base64.b64decode(text.rpartition(",")[2] + "==")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"it holds no picture: {' '.join(handle[:200].split())}") from error

    def decode(self, content: bytes) -> Image.Image:
        return decode_picture(content, *self._stage.size)

    def _post(self, replica: Connection) -> bytes:
        if self.uploads:
            return replica.request("POST", "images/edits", data=self._form, files=self.uploads)
        try:
            return replica.request("POST", "images/generations", json=self._form)
        except AttemptError as error:
            if error.status not in (404, 405):
                raise
        # FastVideo has this route under another name.
        return replica.request("POST", "images", json=self._form)
