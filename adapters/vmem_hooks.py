"""Run a memory that was written for VMem-Bench's `compose` and `observe_segment` hooks."""

import inspect
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from PIL import Image

from adapters.outside import located
from testbed import Clip, Reference, Shot
from testbed.contracts import ContractError


class VmemMemory:
    """Its times are on a clock that runs through the clips played so far.

    `reset` gets no film and no later spans: `source_video` is None, and
    `seconds_span_by_chunk` grows as the story goes.
    """

    runtime_settings = ("target",)

    def __init__(self, target: str, *, settings: Mapping[str, Any] | None = None) -> None:
        self.hosted = located(target)
        self._class, self._settings = self.hosted.component, settings or {}
        self._hooks: Any = None
        self._work: tempfile.TemporaryDirectory[str] | None = None
        self._spans: dict[int, tuple[float, float]] = {}
        self._played: list[tuple[float, float]] = []

    def fingerprint(self) -> dict[str, str]:
        return {"class": self._class.__name__}

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        answer = self._call("compose", **self._request(shot, shot.duration)) or []
        if not isinstance(answer, list | tuple):
            answer = _field(answer, "items") or _field(answer, "references") or []
        # The benchmark's rule: highest scores first, unscored last, ties as submitted.
        ranked = sorted(
            answer, key=lambda i: (_field(i, "score") is None, -(_field(i, "score") or 0))
        )
        return [self._pointer(item) for item in ranked[:budget]]

    def observe(self, shot: Shot, clip: Clip) -> None:
        request = self._request(shot, clip.duration)
        video, fps = str(clip.path.absolute()), clip.frame_count / clip.duration
        self._played.append(request["seconds_span"])
        self._spans[shot.index] = request["seconds_span"]
        self._call("observe_segment", **request, segment_video=video, fps=fps)

    def close(self) -> None:
        if self._work:
            try:
                getattr(self._hooks, "finalize", lambda: None)()
            finally:
                self._work.cleanup()

    def _request(self, shot: Shot, duration: float) -> dict[str, Any]:
        start = self._played[-1][1] if self._played else 0.0
        span = (start, round(start + duration, 6))
        return {"chunk_id": shot.index, "prompt_text": shot.prompt, "seconds_span": span}

    def _call(self, hook: str, **fields: Any) -> Any:
        if self._hooks is None:
            self._hooks = self._class(**self._settings)
            self._work = tempfile.TemporaryDirectory(prefix="memreel-")
            if hasattr(self._hooks, "reset"):
                withheld = {"movie_id": "story", "source_video": None, "fps": None}
                work = Path(self._work.name)
                self._call("reset", **withheld, seconds_span_by_chunk=self._spans, work_dir=work)
        method = getattr(self._hooks, hook)
        parameters = inspect.signature(method).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return method(**fields)
        if parameters.keys() <= fields.keys():
            return method(**{name: fields[name] for name in parameters})
        return method(SimpleNamespace(**fields))

    def _pointer(self, item: Any) -> Reference:
        seconds, chunk = _field(item, "source_seconds"), _field(item, "source_chunk_id")
        image, score = _field(item, "image_path"), _field(item, "score")
        if image and (seconds is None or not self._is_own(Path(image))):
            raise self._breach(f"its image {image} needs source_seconds, and a place in work_dir")
        if seconds is None and chunk is None:
            raise self._breach("a reference has neither source_seconds nor source_chunk_id")
        for index, (start, end) in enumerate(self._played):
            if seconds is None and chunk == index:
                return Reference(index, (end - start) / 2, score=score)
            if seconds is not None and start <= seconds < end:
                picture = Image.open(image).convert("RGB") if image else None
                return Reference(index, round(seconds - start, 6), score=score, image=picture)
        moment = f"chunk {chunk}" if seconds is None else f"{seconds} s"
        raise self._breach(f"it points to {moment}, which has not been played")

    def _is_own(self, path: Path) -> bool:
        return self._work is not None and path.resolve().is_relative_to(
            Path(self._work.name).resolve()
        )

    def _breach(self, what: str) -> ContractError:
        return ContractError(f"Memory {self._class.__name__}, shot {len(self._played)}: {what}.")


def _field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)
