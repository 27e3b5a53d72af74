"""`video=server`: a video model behind OpenAI's video routes."""

import json
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from PIL import Image

from adapters.servers.connection import AttemptError, Connection, TransportError
from generators.servers import probes
from generators.servers.replicas import Receipt, ServedStage, Upload, request_error
from memreel.common.errors import ContractError, MemreelError
from testbed import Rendering
from testbed.components import Probe
from testbed.loop.render_queue import current_shot
from testbed.video.decode import decode, refuse_hdr
from testbed.video.pictures import encode_png

_TERMINAL_STATES = ("completed", "failed", "cancelled", "deleted", "expired")


class ServedVideo(ServedStage):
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
        if not all(type(number) is int and number > 0 for number in (frames, fps)):
            raise MemreelError("video.frames and video.fps must be whole numbers above 0.")
        self._size, self._frames, self._fps, self._timeout = (width, height), frames, fps, timeout
        self._sampling = {"num_inference_steps": steps, "guidance_scale": guidance}

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        # It sees no references, so a probe holds for any budget.
        return super().probe(
            budget, earlier and replace(earlier, budget=max(budget, earlier.budget))
        )

    def _run_probe(self, budget: int) -> Probe:
        return probes.probe_video(self.animate, [*self._replicas], budget, self._probe_concurrency)

    def _fixed_renders(self, replica_key: str) -> list[Image.Image]:
        return probes.fixed_frames(self.animate, replica_key)

    def animate(
        self, keyframe: Image.Image, prompt: str, seed: int, replica_key: str | None = None
    ) -> Rendering:
        size = self._size[0] or keyframe.width, self._size[1] or keyframe.height
        # Self-hosted engines read `num_frames`, and hosted APIs read `seconds`.
        length = {"num_frames": self._frames, "seconds": max(1, round(self._frames / self._fps))}
        fields = self._fields(
            prompt=prompt,
            size="{}x{}".format(*size),
            seed=seed,
            fps=self._fps,
            **length,
            **self._sampling,
        )
        first = encode_png(keyframe.resize(size, Image.Resampling.LANCZOS))
        uploads = [("input_reference", ("keyframe.png", first, "image/png"))]
        receipt = self._receipt(fields, uploads)
        content = receipt.read(".mp4") or self._render(fields, uploads, receipt, replica_key)
        try:
            frames = self._decode_frames(content, size)
        except MemreelError:
            receipt.drop(".mp4")
            raise
        resized = (frame.resize(keyframe.size, Image.Resampling.BILINEAR) for frame in frames)
        return Rendering(np.stack([np.asarray(frame) for frame in resized]), self._fps)

    def _render(
        self,
        fields: dict[str, Any],
        uploads: list[Upload],
        receipt: Receipt,
        replica_key: str | None,
    ) -> bytes:
        saved_key, job = json.loads(receipt.read(".job") or "[null, null]")
        with self._slot(saved_key or replica_key) as key:
            replica = self._replicas[key]
            request = fields | {"model": self._resolve_model(replica)}
            if job is None:
                self._wait_until_idle(replica)
                job = self._submit(replica, request, uploads)
                receipt.write(".job", json.dumps([key, job]).encode())
            route = f"videos/{quote(job, safe='=').replace('.', '%2E')}"
            try:
                content = self._wait_for_clip(replica, route)
            except _JobEndedError as error:
                receipt.drop(".job")
                raise request_error(replica, error) from error
            except AttemptError as error:
                raise request_error(replica, error) from error
        receipt.write(".mp4", content)
        receipt.drop(".job")
        # This only frees the server's disk.
        with suppress(AttemptError):
            replica.request("DELETE", route)
        return content

    def _submit(self, replica: Connection, fields: dict[str, Any], uploads: list[Upload]) -> str:
        def attempt() -> str:
            return replica.ask(
                "POST", "videos", lambda job: str(job["id"]), data=fields, files=uploads
            )

        try:
            sleep = current_shot().render_queue.sleep
            return replica.retried(attempt, lambda error: error.was_turned_away, sleep)
        except AttemptError as error:
            if error.was_turned_away or not error.is_retryable:
                raise request_error(replica, error) from error
            raise ContractError(
                f"{replica.shown} may have taken the job, but gave no id ({error}). It is not "
                "retried automatically. Check the server, and repeat the command."
            ) from error

    def _wait_for_clip(self, replica: Connection, route: str) -> bytes:
        start, sleep = time.monotonic(), current_shot().render_queue.sleep

        def poll() -> tuple[str, str]:
            return replica.ask("GET", route, lambda job: (job["status"], str(job.get("error"))))

        try:
            while True:
                status, job_error = replica.retried(poll, sleep=sleep)
                if status in _TERMINAL_STATES:
                    break
                if (waited := time.monotonic() - start) > self._timeout:
                    raise TransportError(
                        f"{replica.shown} has not finished {route} after {waited:.0f} s."
                    )
                sleep(min(2, 0.05 + waited / 50))
            if status != "completed":
                message = replica.redacted(job_error)
                raise _JobEndedError(f"its job is {status}: {message[:200]}", body=message)
            return replica.retried(lambda: replica.request("GET", f"{route}/content"), sleep=sleep)
        except AttemptError as error:
            if error.status in (404, 410):
                raise _JobEndedError("it has lost the job, perhaps in a restart") from error
            raise

    def _decode_frames(self, content: bytes, size: tuple[int, int]) -> list[Image.Image]:
        with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
            (path := Path(folder, "served.mp4")).write_bytes(content)
            refuse_hdr(path)
            decoded = list(decode(path))
        fps = len(decoded) / decoded[-1].end if decoded else 0
        actual = (*(decoded[0].size if decoded else (0, 0)), len(decoded), round(fps))
        if actual != (expected := (*size, self._frames, self._fps)):
            form = "{}x{}, {} frames at {} a second"
            raise ContractError(
                f"The server sent {form.format(*actual)}, and not {form.format(*expected)}. Set "
                "video.width, .height, .frames and .fps to what its model makes."
            )
        return [frame.image() for frame in decoded]


class _JobEndedError(AttemptError):
    """The job ended without a clip, so it is safe to submit another."""
