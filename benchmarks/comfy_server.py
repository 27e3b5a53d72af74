"""A stand-in for ComfyUI, with its traps, whose nodes paint the cut-out world."""

import io
import json
import random
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from benchmarks.cutout_server import Engine, Reply, encode_lossless
from generators import CutoutPainter, Pan
from testbed import ReferenceImage

#: Each node class's required and optional inputs.
_NODES = {
    "LoadImage": (["image"], []),
    "Text": (["text"], []),
    "Encode": (["pixels"], []),
    "Reference": (["conditioning"], ["latent"]),
    "Paint": (["conditioning", "seed"], []),
    "Animate": (["image", "conditioning", "seed", "length"], []),
    "SaveImage": (["images", "filename_prefix"], []),
    "SaveVideo": (["video", "filename_prefix"], []),
}


def node(class_type: str, title: str = "", **inputs: Any) -> dict[str, Any]:
    return {"class_type": class_type, "inputs": inputs, "_meta": {"title": title or class_type}}


def workflow(role: str, slots: int = 3) -> dict[str, Any]:
    """Return a graph for `keyframe`, `video` or `generator`."""
    graph, last = {"text": node("Text", "Prompt", text="")}, "text"
    for n in range(1, slots + 1) if role != "video" else ():
        graph[f"load{n}"] = node("LoadImage", f"Reference {n}", image="a.png", upload="image")
        graph[f"encode{n}"] = node("Encode", pixels=[f"load{n}", 0])
        graph[f"ref{n}"] = node("Reference", conditioning=[last, 0], latent=[f"encode{n}", 0])
        last = f"ref{n}"
    graph["still"] = (
        node("LoadImage", "first_frame", image="a.png")
        if role == "video"
        else node("Paint", "seed", conditioning=[last, 0], seed=0)
    )
    if role == "keyframe":
        return graph | {
            "save": node("SaveImage", "output", images=["still", 0], filename_prefix="a")
        }
    links = {"image": ["still", 0], "conditioning": ["text", 0]}
    graph["clip"] = node("Animate", "seed", **links, seed=0, length=2)
    return graph | {"save": node("SaveVideo", "output", video=["clip", 0], filename_prefix="a")}


@dataclass
class ComfyEngine(Engine):
    """With `default_seed=None` it ignores seeds, which its cache hides for an equal graph."""

    root: str = ""
    history: dict[str, Any] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)
    pending: set[str] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)
    _cache: dict[str, str] = field(default_factory=dict)

    def answer(self, route: str, fields: dict[str, Any]) -> Reply:
        self.requests.append((route := route.replace(" /", " "), fields))
        if not isinstance(reply := self.intercept(route, fields), bool):
            return reply
        if route == "GET view":
            return 200, self.files[fields["filename"]], {}
        return 200, self._reply(route, fields), {}

    def _reply(self, route: str, fields: dict[str, Any]) -> Any:
        if route == "GET object_info":
            return {
                name: {
                    "input": {
                        "required": dict.fromkeys(required),
                        "optional": dict.fromkeys(optional),
                    }
                }
                for name, (required, optional) in _NODES.items()
            }
        if route == "GET queue":
            # In this order, so that a job that starts meanwhile is not missed.
            pending, running = (
                [[0, job] for job in [*jobs]] for jobs in (self.pending, self.running)
            )
            return {"queue_pending": pending, "queue_running": running}
        if route == "POST upload/image":
            # The name that was asked for is always taken.
            name = f"renamed ({id(fields)}).png"
            self.files[f"{fields['subfolder']}/{name}"] = fields["image"][0]
            return {"name": name, "subfolder": fields["subfolder"], "type": "input"}
        if route == "POST prompt":
            self.pending.add(job := fields["prompt_id"])
            threading.Thread(target=self._execute, args=(job, fields), daemon=True).start()
            return {"prompt_id": job, "number": 0, "node_errors": {}}
        job = route.rpartition("/")[2]
        return {job: self.history[job]} if job in self.history else {}

    def _execute(self, job: str, fields: dict[str, Any]) -> None:
        with self._slots:
            self.running.add(job)
            self.pending.discard(job)
            end, graph = time.monotonic() + self.seconds, fields["prompt"]
            name = self._cache.setdefault(json.dumps(graph), job)
            if name == job:
                self.files[name] = self._value(graph, "save")
                time.sleep(max(0, end - time.monotonic()))
            saved = {"images": [{"filename": name, "subfolder": "", "type": "output"}]}
            outputs = {"save": saved} if name == job or "client_id" in fields else {}
            self.history[job] = {"status": {"status_str": "success"}, "outputs": outputs}
            self.running.discard(job)

    def _value(self, graph: dict[str, Any], node_id: str) -> Any:
        inputs = {
            name: self._value(graph, value[0]) if isinstance(value, list) else value
            for name, value in graph[node_id]["inputs"].items()
        }
        seed = random.randrange(2**31) if self.default_seed is None else inputs.get("seed", 0)
        match graph[node_id]["class_type"]:
            case "LoadImage":
                return Image.open(io.BytesIO(self.files[inputs["image"]])).convert("RGB")
            case "Text":
                return [inputs["text"]]
            case "Encode":
                return [ReferenceImage(inputs["pixels"])]
            case "Reference":
                return inputs["conditioning"] + inputs.get("latent", [])
            case "Paint":
                prompt, *references = inputs["conditioning"]
                with self._paint_lock:
                    return CutoutPainter().paint(prompt, references, seed).image
            case "Animate":
                return Pan(frames=inputs["length"], fps=1).animate(inputs["image"], "", seed)
            case "SaveImage":
                (metadata := PngInfo()).add_text("prompt", json.dumps(graph))
                inputs["images"].save(
                    png := io.BytesIO(), "PNG", pnginfo=metadata, compress_level=1
                )
                return png.getvalue()
        return encode_lossless(inputs["video"].frames, 1)
