"""A memory or generator that lives in another interpreter."""

import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from adapters.plugins.loader import LoadedPlugin, external_plugin
from adapters.process.channel import Channel
from adapters.process.child import CANNOT_RESTORE
from memreel.common.errors import ContractError
from testbed import (
    Camera,
    Clip,
    Reference,
    ReferenceImage,
    Rendering,
    Selection,
    Shot,
    StreamingGenerator,
    WorldModel,
)
from testbed.video.decode import decode, refuse_hdr
from testbed.video.pictures import read_picture, without_transparency


class _InAnotherProcess:
    """A proxy for `target`, a `FILE.py:Class` that another process builds with `settings`."""

    runtime_settings = ("python", "target", "timeout")

    def __init__(
        self,
        python: str,
        target: str,
        *,
        settings: Mapping[str, Any] | None = None,
        timeout: float = 1800,
    ) -> None:
        self._channel = Channel(python, target, dict(settings or {}), timeout)
        weakref.finalize(self, self._channel.close)

    @staticmethod
    def hosted(target: str) -> LoadedPlugin:
        return external_plugin(target)

    def fingerprint(self) -> dict[str, str]:
        return self._channel.fingerprint()

    def close(self) -> None:
        """End the process. The next call starts a new one."""
        self._channel.close()


class ProcessMemory(_InAnotherProcess):
    """A memory in another process, which each run has to itself."""

    def select(self, shot: Shot, budget: int) -> Selection:
        selected = self._channel.call("select", shot=_fields(shot), budget=budget)
        if not selected.keys() <= {"references", "text"}:
            raise ContractError(
                f"Memory {self.fingerprint()['class']} must return a list, or a dict with "
                "`references` and `text`."
            )
        return Selection(self._references(selected.get("references", ())), selected.get("text", ""))

    def keep(self, capacity: int) -> list[Reference]:
        return self._references(self._channel.call("keep", capacity=capacity))

    def _references(self, pointers: Any) -> list[Reference]:
        try:
            return [Reference(**{**p, "image": _picture(p.get("image"))}) for p in pointers]
        except TypeError as error:
            raise ContractError(
                f"Memory {self.fingerprint()['class']} must return dicts with `shot` and "
                f"`seconds` ({error})."
            ) from error

    def observe(self, shot: Shot, clip: Clip) -> None:
        facts = {**asdict(clip), "path": str(clip.path.absolute())}
        self._channel.call("observe", shot=_fields(shot), clip=facts)

    def state(self) -> Any:
        return self._channel.call("state")

    def restore(self, state: Any) -> Any:
        answer = self._channel.call("restore", state=state)
        return NotImplemented if answer == CANNOT_RESTORE else None


class _Renderer(_InAnotherProcess):
    """A generator in one other process, which serves every run so that its weights load once."""

    def _rendered(
        self,
        references: Sequence[ReferenceImage],
        first_frame: Image.Image | None = None,
        **rest: Any,
    ) -> Rendering:
        with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
            pictures = []
            for rank, reference in enumerate(references):
                reference.image.save(path := f"{folder}/reference_{rank}.png")
                pose = None if reference.pose is None else reference.pose.tolist()
                pictures.append({"path": path, "caption": reference.caption, "pose": pose})
            if first_frame:
                first_frame.save(path := f"{folder}/first_frame.png")
                rest["first_frame"] = path
            return self._read(
                self._channel.call("generate", references=pictures, folder=folder, **rest)
            )

    def _read(self, made: Any) -> Rendering:
        if isinstance(made, dict) and "clip" in made:
            refuse_hdr(Path(made["clip"]))
            timed = list(decode(Path(made["clip"])))
            frames = [frame.image() for frame in timed]
            fps = round(len(timed) / timed[-1].end, 3) if timed else 0
        elif isinstance(made, dict) and {"frames", "fps"} <= made.keys():
            frames, fps = (
                [read_picture(path).convert("RGB") for path in made["frames"]],
                made["fps"],
            )
        else:
            raise ContractError(
                f"Generator {self.fingerprint()['class']} must return a dict with `clip`, "
                "or with `frames` and `fps`."
            )
        keyframe = _picture(made.get("keyframe"))
        return Rendering(np.array(frames), fps, keyframe, made.get("report", {}))


class ProcessGenerator(_Renderer):
    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        return self._rendered(references, prompt=prompt, seed=seed)


class ProcessWorldModel(_Renderer, WorldModel):
    def generate(
        self,
        prompt: str,
        references: Sequence[ReferenceImage],
        seed: int,
        first_frame: Image.Image,
        camera: Camera,
    ) -> Rendering:
        return self._rendered(
            references, first_frame, prompt=prompt, seed=seed, camera=camera.document()
        )


class StreamingProcessGenerator(ProcessGenerator, StreamingGenerator):
    def start(self, seed: int) -> None:
        self._channel.call("begin", seed=seed)


def _fields(shot: Shot) -> dict[str, Any]:
    return asdict(shot) | {"camera": shot.camera and shot.camera.document()}


def _picture(path: str | None) -> Image.Image | None:
    return without_transparency(read_picture(path)) if path else None
