"""The cut-out world behind OpenAI's image and video routes, on loopback. The tests use it too.

python -m benchmarks.cutout_server [PORT]
"""

import base64
import io
import json
import random
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

import av
import numpy as np
from PIL import Image

from generators import CutoutPainter, Pan
from testbed import ReferenceImage
from testbed.video.pictures import encode_png

#: (status, body, headers), or None to drop the connection.
Reply = tuple[int, Any, dict[str, str]] | None


@dataclass
class Engine:
    """A mock inference server. It behaves well by default, and its fields add real quirks."""

    model: str = "cutout"
    #: More fields of its model's card, such as `root` and `owned_by`.
    card: dict[str, str] = field(default_factory=dict)
    #: Change it to simulate different weights.
    weights: int = 0
    #: Added to every pixel, to simulate rounding on different hardware.
    drift: Callable[[], int] = lambda: 0
    #: Default sampling fields by route. Their values change the images.
    defaults: dict[str, dict[str, float]] = field(default_factory=dict)
    #: Video jobs that overlap get each other's clips.
    shares_a_pipe: bool = False
    slots: int = 8
    #: The minimum time to render a clip.
    seconds: float = 0
    generation_route: str = "images/generations"
    #: Request fields that it silently ignores.
    ignored: tuple[str, ...] = ()
    #: Used if a request has no seed. None draws a random one.
    default_seed: int | None = 1024
    most_references: int = 16
    references_used: int = 16
    #: Sees each request first, and may answer it instead.
    intercept: Callable[[str, dict[str, Any]], Reply | bool] = lambda route, fields: False
    root: str = "/v1"
    url: str = ""
    requests: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    jobs: dict[str, bytes | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._slots, self._paint_lock = threading.Semaphore(self.slots), threading.Lock()
        self._pipe: list[bytes] = []

    def answer(self, route: str, fields: dict[str, Any]) -> Reply:
        self.requests.append((route, fields))
        if not isinstance(reply := self.intercept(route, fields), bool):
            return reply
        fields = {key: value for key, value in fields.items() if key not in self.ignored}
        job = [*route.split("/"), ""][1]
        if route == "GET models":
            return 200, {"data": [{"id": self.model, "object": "model", **self.card}]}, {}
        if route == "GET videos":
            states = ("completed" if clip else "queued" for clip in [*self.jobs.values()])
            return 200, {"data": [{"status": state} for state in states]}, {}
        if route in ("POST images/edits", f"POST {self.generation_route}"):
            defaults = self.defaults.get(route.removeprefix("POST "), {})
            return self._paint(fields, sum(float(fields.get(*each)) for each in defaults.items()))
        if route == "POST videos":
            self.jobs[job := f"video_{uuid.uuid4().hex}"] = None
            threading.Thread(target=self._animate, args=(job, fields), daemon=True).start()
        elif job not in self.jobs or (route.endswith("/content") and not self.jobs[job]):
            return 404, {"detail": "Not Found"}, {}
        elif route.endswith("/content"):
            return 200, self.jobs[job], {"Content-Type": "video/mp4"}
        status = "completed" if self.jobs[job] else "in_progress"
        if route.startswith("DELETE"):
            del self.jobs[job]
        return 200, {"id": job, "object": "video", "status": status, "created_at": 0}, {}

    def _seed(self, fields: dict[str, Any]) -> int:
        drawn = random.randrange(2**31) if self.default_seed is None else self.default_seed
        return int(fields.get("seed", drawn)) + 1000 * self.weights

    def _paint(self, fields: dict[str, Any], sampling: float) -> Reply:
        if len(pictures := fields.get("image", [])) > self.most_references:
            return 400, {"detail": f"At most {self.most_references} images are supported."}, {}
        references = [ReferenceImage(_open_image(p)) for p in pictures[: self.references_used]]
        with self._paint_lock:
            image = CutoutPainter().paint(fields["prompt"], references, self._seed(fields)).image
        shift = self.drift() - round(sampling)
        png = encode_png(image.resize(_size(fields)).point(lambda level: level + shift))
        return 200, {"created": 0, "data": [{"b64_json": base64.b64encode(png).decode()}]}, {}

    def _animate(self, job: str, fields: dict[str, Any]) -> None:
        with self._slots:
            end, uploads = time.monotonic() + self.seconds, fields.get("input_reference")
            first = _open_image(uploads[0]) if uploads else Image.new("RGB", (8, 8), "grey")
            pan = Pan(frames=int(fields.get("num_frames", 1)), fps=int(fields.get("fps", 24)))
            clip = pan.animate(first.resize(_size(fields)), fields["prompt"], self._seed(fields))
            content = encode_lossless(clip.frames, int(clip.fps))
            self._pipe += [content] if self.shares_a_pipe else []
            time.sleep(max(0, end - time.monotonic()))
            self.jobs[job] = self._pipe.pop() if self.shares_a_pipe else content


def _size(fields: dict[str, Any]) -> tuple[int, int]:
    width, height = map(int, fields.get("size", "640x360").split("x"))
    return width, height


def _open_image(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content)).convert("RGB")


def encode_lossless(frames: np.ndarray, fps: int) -> bytes:
    """Encode losslessly, so that a served run matches a local one byte for byte."""
    with av.open(buffer := io.BytesIO(), "w", "mp4") as container:
        stream: Any = container.add_stream("libx264rgb", fps, {"qp": "0", "preset": "ultrafast"})
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], "rgb24"
        for frame in [*(av.VideoFrame.from_ndarray(f, format="rgb24") for f in frames), None]:
            container.mux(stream.encode(frame))
    return buffer.getvalue()


def _parse_fields(content_type: str, body: bytes) -> dict[str, Any]:
    if not content_type.startswith("multipart/"):
        return dict(json.loads(body or "{}"))
    fields: dict[str, Any] = {}
    message = BytesParser(policy=HTTP).parsebytes(
        f"Content-Type: {content_type}\r\n\r\n".encode() + body
    )
    for part in message.iter_parts():
        name = str(part.get_param("name", header="content-disposition")).removesuffix("[]")
        content: Any = part.get_payload(decode=True)
        fields[name] = [*fields.get(name, []), content] if part.get_filename() else content.decode()
    return fields


@contextmanager
def serving(engine: Engine, port: int = 0) -> Iterator[Engine]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
            if len(body) < length:
                return
            fields = _parse_fields(self.headers.get("Content-Type", ""), body)
            fields |= dict(parse_qsl(self.path.partition("?")[2]))
            route = f"{self.command} {self.path.removeprefix('/v1/').partition('?')[0]}"
            if reply := engine.answer(route, fields | {"key": self.headers["Authorization"]}):
                status, content, headers = reply
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                with suppress(OSError):
                    self.send_response(status)
                    for header in ({"Content-Type": "application/json"} | headers).items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(content)

        do_POST = do_DELETE = do_GET  # noqa: N815

        def log_message(self, *_: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        engine.url = f"http://127.0.0.1:{server.server_port}{engine.root}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield engine
        finally:
            server.shutdown()


if __name__ == "__main__":
    with serving(Engine(), int(sys.argv[1]) if sys.argv[1:] else 8000) as running:
        print(f"keyframe=server keyframe.url={running.url} video=server video.url={running.url}")
        threading.Event().wait()
