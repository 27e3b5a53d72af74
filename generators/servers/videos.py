"""`video=server`: a video model behind OpenAI's video routes."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from PIL import Image

from adapters.servers.connection import AttemptError, Connection, MalformedReplyError
from generators.servers import probes
from generators.servers.jobs import JobFailedError, JobLostError
from generators.servers.media import ClipShape, resized
from generators.servers.openai import OpenAiJob, OpenAiStage
from generators.servers.stage import ServedStage
from testbed import Rendering
from testbed.components import Probe
from testbed.video.pictures import encode_png

_WAITING = {"queued", "pending", "submitted", "starting", "in_progress", "processing", "running"}
_DONE = {"completed", "succeeded", "success", "done", "finished"}
_FAILED = {"failed", "failure", "error", "cancelled", "canceled", "deleted", "expired"}


class VideoStage(ServedStage):
    """A served video model, in any protocol."""

    _role = "video"

    def animate(
        self, keyframe: Image.Image, prompt: str, seed: int, replica_key: str | None = None
    ) -> Rendering:
        raise NotImplementedError

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        # It sees no references, so a probe holds for any budget.
        return super().probe(
            budget, earlier and replace(earlier, budget=max(budget, earlier.budget))
        )

    def _run_probe(self, budget: int) -> Probe:
        return probes.probe_video(self.animate, [*self._replicas], budget, self._probe_concurrency)

    def _fixed_renders(self, replica_key: str) -> list[Image.Image]:
        return probes.fixed_frames(self.animate, replica_key)

    def _count_probe_renders(self, budget: int) -> int:
        return probes.video_renders(len(self._replicas), self._probe_concurrency)


class ServedVideo(OpenAiStage, VideoStage):
    """Animates on a server at `width` and `height`, and scales to the keyframe's size."""

    overlaps = True

    def __init__(
        self,
        *,
        width: int | None = None,
        height: int | None = None,
        frames: int = 121,
        fps: int = 24,
        steps: int | None = None,
        guidance: float | None = None,
        timeout: float = 3600,
        **settings: Any,
    ) -> None:
        super().__init__(timeout=timeout, **settings)
        self._shape = ClipShape(width, height, frames or 0, fps or 0)
        # Self-hosted engines read `num_frames`, and hosted APIs read `seconds`.
        self._sampling = {
            "fps": fps,
            "num_frames": frames,
            "seconds": max(1, round(frames / fps)),
        } | {"num_inference_steps": steps, "guidance_scale": guidance}

    def animate(
        self, keyframe: Image.Image, prompt: str, seed: int, replica_key: str | None = None
    ) -> Rendering:
        size = self._shape.width or keyframe.width, self._shape.height or keyframe.height
        fields = self._fields(
            prompt=prompt, size="{}x{}".format(*size), seed=seed, **self._sampling
        )
        first = encode_png(keyframe.resize(size, Image.Resampling.LANCZOS))
        job = _VideoJob(self, fields, first, replace(self._shape, width=size[0], height=size[1]))
        return resized(self._request(job, [first], replica_key), keyframe.size)


class _VideoJob(OpenAiJob[Rendering]):
    suffix = ".mp4"

    def __init__(
        self, stage: OpenAiStage, fields: dict[str, Any], first_frame: bytes, shape: ClipShape
    ) -> None:
        upload = "input_reference", ("keyframe.png", first_frame, "image/png")
        super().__init__(stage, fields, [upload])
        self._shape = shape

    def submit(self, replica: Connection, handle: str | None) -> str:
        content = {"data": self._form, "files": self.uploads}
        return replica.ask("POST", "videos", lambda job: str(job["id"]), **content)

    def is_done(self, replica: Connection, handle: str) -> bool:
        try:
            status = replica.ask("GET", _route(handle), _read_status)
        except AttemptError as error:
            if error.status in (404, 410):
                raise JobLostError from error
            # vLLM-Omni sends a failed job with an error's status code.
            with suppress(ValueError, LookupError, TypeError):
                if "id" in (job := json.loads(error.body)):
                    _read_status(job)
            raise
        if status not in _WAITING | _DONE:
            raise MalformedReplyError(f"its job has the unknown status {status[:40]!r}")
        return status in _DONE

    def download(self, replica: Connection, handle: str) -> bytes:
        return replica.request("GET", f"{_route(handle)}/content")

    def decode(self, content: bytes) -> Rendering:
        return self._shape.decode(content, "video")

    def discard(self, replica: Connection, handle: str) -> None:
        replica.request("DELETE", _route(handle))


def _route(job: str) -> str:
    return f"videos/{quote(job, safe='=').replace('.', '%2E')}"


def _read_status(job: Any) -> str:
    if (status := str(job["status"]).lower()) in _FAILED:
        raise JobFailedError(f"its job has the status {status}: {job.get('error')}")
    return status
