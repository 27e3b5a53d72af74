"""`keyframe=comfy`, `video=comfy` and `generator=comfy`: a workflow on a ComfyUI server."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from PIL import Image

from adapters.servers.connection import AttemptError, Connection
from generators.captions import CaptionTemplate
from generators.keyframe_first import Keyframe
from generators.servers import probes
from generators.servers.jobs import Job, JobFailedError, JobLostError, Result
from generators.servers.media import ClipShape, decode_picture, resized
from generators.servers.stage import ServedStage
from generators.servers.videos import VideoStage
from generators.servers.workflow import Graph, NodeClasses, Workflow
from memreel.common.errors import ContractError
from testbed import ReferenceImage, Rendering
from testbed.components import Probe
from testbed.contracts import SENT_PROMPT
from testbed.loop.render_queue import run_stage
from testbed.video.pictures import encode_png

#: A clip is stretched to its keyframe's shape by at most this share.
_MAX_STRETCH = 0.1


class _ComfyStage(ServedStage):
    runtime_settings = (*ServedStage.runtime_settings, "workflow")

    def __init__(
        self,
        url: str | Sequence[str],
        workflow: str,
        *,
        width: int | None = None,
        height: int | None = None,
        frames: int | None = None,
        fps: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(url, **settings)
        self._shape = ClipShape(width, height, frames, fps)
        self._workflow = Workflow(str(workflow), needs_first_frame=self._role == "video")
        self._hash = self._workflow.content_hash()
        self._classes: NodeClasses = {}

    def fingerprint(self) -> dict[str, str]:
        self._inspect_replicas()
        return {"workflow": self._hash}

    def _inspect(self, replica: Connection) -> None:
        try:
            classes = replica.ask("GET", "object_info", dict)
        except AttemptError as error:
            if error.is_outage:
                raise
            raise ContractError(
                f"{replica.shown} does not answer as ComfyUI does ({error}). "
                f"Give {self._role}.url without a path, such as http://localhost:8188."
            ) from error
        self._workflow.check(classes, replica.shown)
        self._classes = classes

    def _render(
        self,
        prompt: str,
        pictures: Mapping[str, Image.Image],
        seed: int,
        decode: Callable[[bytes], Result],
        replica_key: str | None,
    ) -> Result:
        if not self._classes:
            self._inspect_replicas()
        values = {title: n for title, n in asdict(self._shape).items() if n is not None}
        values |= {"prompt": prompt, "seed": seed}
        files = {title: encode_png(picture) for title, picture in pictures.items()}

        def graph(names: Mapping[str, str], nonce: str) -> Graph:
            bound = self._workflow.bound(values | dict(names))
            pruned = self._workflow.without_slots_after(
                len(files) * bool(self._workflow.slots), bound, self._classes
            )
            return self._workflow.uncached(pruned, nonce)

        job = _ComfyJob(files, graph, self._workflow.output, decode)
        return self._run(job, [self._hash, values], [*files.values()], replica_key)


class _ComfyFromReferences(_ComfyStage):
    def __init__(self, *, caption_template: str | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self._captions = CaptionTemplate(caption_template)

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        self._workflow.check_budget(budget, self._classes)
        return super().probe(budget, earlier)

    def _picture(
        self,
        prompt: str,
        pictures: Sequence[Image.Image],
        seed: int,
        key: str | None,
        /,
        **_: float,
    ) -> Image.Image:
        """Render the picture that a probe compares."""
        raise NotImplementedError

    def _run_probe(self, budget: int) -> Probe:
        replicas = [*self._replicas]
        return probes.probe_painter(
            self._picture, replicas, budget, self._probe_concurrency, self._role
        )

    def _count_probe_renders(self, budget: int) -> int:
        return probes.painter_renders(len(self._replicas), budget, self._probe_concurrency)

    def _fixed_renders(self, replica_key: str) -> list[Image.Image]:
        return probes.fixed_pictures(self._picture, replica_key)

    def _slots(self, pictures: Sequence[Image.Image]) -> dict[str, Image.Image]:
        self._workflow.check_slots(len(pictures))
        return {f"reference_{n}": picture for n, picture in enumerate(pictures, start=1)}


class ComfyPainter(_ComfyFromReferences):
    """Paints a keyframe from the prompt and the references."""

    overlaps = True
    _role = "keyframe"

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        prompt = self._captions.bind(prompt, references)
        image = self._picture(prompt, [reference.image for reference in references], seed, None)
        return Keyframe(image, {SENT_PROMPT: prompt})

    def _picture(
        self,
        prompt: str,
        pictures: Sequence[Image.Image],
        seed: int,
        key: str | None,
        /,
        **_: float,
    ) -> Image.Image:
        decode = partial(decode_picture, width=self._shape.width, height=self._shape.height)
        return self._render(prompt, self._slots(pictures), seed, decode, key)


class ComfyGenerator(_ComfyFromReferences):
    """Renders a clip straight from the prompt and the references."""

    overlaps = True
    _role = "generator"

    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        prompt, pictures = self._captions.bind(prompt, references), [r.image for r in references]
        clip = run_stage(self, lambda: self._clip(prompt, pictures, seed, None))
        return replace(clip, report={SENT_PROMPT: prompt})

    def _clip(
        self, prompt: str, pictures: Sequence[Image.Image], seed: int, key: str | None
    ) -> Rendering:
        decode = partial(self._shape.decode, role=self._role)
        return self._render(prompt, self._slots(pictures), seed, decode, key)

    def _picture(
        self,
        prompt: str,
        pictures: Sequence[Image.Image],
        seed: int,
        key: str | None,
        /,
        **_: float,
    ) -> Image.Image:
        frames = self._clip(prompt, pictures, seed, key).frames
        return Image.fromarray(frames[len(frames) // 2])


class ComfyVideo(_ComfyStage, VideoStage):
    """Animates a keyframe, and scales the clip to its size."""

    overlaps = True

    def animate(
        self, keyframe: Image.Image, prompt: str, seed: int, replica_key: str | None = None
    ) -> Rendering:
        size = self._shape.width or keyframe.width, self._shape.height or keyframe.height
        first = {"first_frame": keyframe.resize(size, Image.Resampling.LANCZOS)}
        decode = partial(self._shape.decode, role=self._role)
        clip = self._render(prompt, first, seed, decode, replica_key)
        height, width = clip.frames.shape[1:3]
        if abs(width / height * size[1] / size[0] - 1) > _MAX_STRETCH:
            raise ContractError(
                f"Workflow {self._workflow.name} made a clip of {width}x{height} from a picture "
                f"of {size[0]}x{size[1]}. Give both one shape, or set video.width and video.height."
            )
        return resized(clip, keyframe.size)


class _ComfyJob(Job[Result]):
    """Its id is ours to choose, so even a submission without a reply can be found again."""

    suffix = ".output"

    def __init__(
        self,
        files: Mapping[str, bytes],
        graph: Callable[[Mapping[str, str], str], Graph],
        output: str,
        decode: Callable[[bytes], Result],
    ) -> None:
        self._files, self._graph, self._output, self._decode = files, graph, output, decode
        self._names: dict[str, str] = {}
        self._outputs: Any = None

    def new_handle(self) -> str:
        return str(uuid4())

    def prepare(self, replica: Connection) -> None:
        # No request to render is spent on a server that is down.
        _queued(replica, "queue_pending")
        for title, png in self._files.items():
            file = f"{hashlib.sha256(png).hexdigest()[:32]}.png", png, "image/png"
            form = {"files": {"image": file}, "data": {"subfolder": "memreel"}}
            self._names[title] = replica.ask("POST", "upload/image", _uploaded_name, **form)

    def submit(self, replica: Connection, handle: str | None) -> str:
        # Without a client's id, later versions list no outputs for cached nodes.
        request = {
            "prompt": self._graph(self._names, str(handle)),
            "prompt_id": handle,
            "client_id": "memreel",
        }
        try:
            return replica.ask(
                "POST", "prompt", lambda reply: str(reply["prompt_id"]), json=request
            )
        except AttemptError as error:
            # The cause is at the end of a long reply.
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                error.args = (_validation_errors(json.loads(error.body)),)
            raise

    def is_done(self, replica: Connection, handle: str) -> bool:
        # In this order, since a job moves from the queue to the history.
        if handle in _queued(replica, "queue_pending", "queue_running"):
            return False
        self._outputs = replica.ask("GET", f"history/{quote(handle, safe='')}", _read_history)
        return True

    def download(self, replica: Connection, handle: str) -> bytes:
        listed = self._outputs.get(self._output, {}).values()
        items = [item for items in listed if isinstance(items, list) for item in items]
        files = [item for item in items if isinstance(item, dict) and "filename" in item]
        if len(files) != 1:
            raise ValueError(f"the node `output` saved {len(files)} files, and not one")
        query = {key: files[0].get(key, "") for key in ("filename", "subfolder", "type")}
        return replica.request("GET", "view", params=query)

    def decode(self, content: bytes) -> Result:
        return self._decode(content)

    def discard(self, replica: Connection, handle: str) -> None:
        if self._outputs is None:
            replica.request("POST", "queue", json={"delete": [handle]})
            # Older versions ignore the id, and stop whatever runs.
            if handle in _queued(replica, "queue_running"):
                replica.request("POST", "interrupt", json={"prompt_id": handle})


def _queued(replica: Connection, *lists: str) -> set[str]:
    return replica.ask(
        "GET", "queue", lambda queue: {job[1] for name in lists for job in queue[name]}
    )


def _uploaded_name(reply: Any) -> str:
    """The server renames a picture whose name is taken."""
    return "/".join(filter(None, (reply.get("subfolder"), reply["name"])))


def _read_history(history: Any) -> dict[str, Any]:
    if history == {}:
        raise JobLostError
    (job,) = history.values()
    if (status := job.get("status") or {}).get("status_str") == "error":
        causes = [
            f"{details.get('node_type')}: {details.get('exception_message', 'it was interrupted')}"
            for event, details in status["messages"]
            if event in ("execution_error", "execution_interrupted")
        ]
        raise JobFailedError("; ".join(causes))
    return dict(job["outputs"])


def _validation_errors(reply: Any) -> str:
    causes = [
        f"node {node_id} ({node.get('class_type')}): {error['message']}, {error['details'][:200]}"
        for node_id, node in reply["node_errors"].items()
        for error in node["errors"]
    ]
    return "; ".join(causes[:3]) or str(reply["error"]["message"])
