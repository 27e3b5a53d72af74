"""Run a memory that was written for VMem-Bench, as its own runner would."""

import inspect
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from adapters.plugins.loader import LoadedPlugin, load_plugin
from adapters.process.child import text_for_a_switch
from memreel.common.errors import ContractError, explain
from testbed import Clip, Reference, Shot
from testbed.video.encode import join_clips
from testbed.video.pictures import read_picture, without_transparency

#: What the benchmark's runner passes, and its constant for reciprocal rank fusion.
_FPS, _RRF_K = 16.0, 60
#: A file's mtime may lag the clock by this much.
_FILE_CLOCK_SECONDS = 0.02


class VmemMemory:
    """A memory written for VMem-Bench. Its film is the clips played so far."""

    runtime_settings = ("target",)

    def __init__(self, target: str, *, settings: Mapping[str, Any] | None = None) -> None:
        self._code, self._settings = load_plugin(target), settings or {}
        self._name = self._code.component.__name__
        if problem := text_for_a_switch(self._code.component, self._settings):
            raise ContractError(f"memory.settings.{problem}.")
        self._hooks: Any = None
        self._temp_dir: tempfile.TemporaryDirectory[str] | None = None
        self._spans: dict[int, tuple[float, float]] = {}
        self._played: list[tuple[float, float]] = []
        self._clips: list[Clip] = []
        #: Wall-clock times: the start of the run, and the interval of each `observe` call.
        self._start_time, self._observe_times = 0.0, list[tuple[float, float]]()

    @staticmethod
    def hosted(target: str) -> LoadedPlugin:
        return load_plugin(target)

    def fingerprint(self) -> dict[str, str]:
        return {"class": self._name}

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        if self._hooks is None:
            self._start(budget)
        answer = self._call("compose", **self._request(shot, shot.duration), video_path=None)
        # The benchmark's rule: highest scores first, unscored last, ties as submitted.
        ranked = sorted(_scored_items(answer), key=lambda pair: (pair[1] is None, -(pair[1] or 0)))
        return [self._to_reference(item, score) for item, score in ranked[:budget]]

    def observe(self, shot: Shot, clip: Clip) -> None:
        request, video = self._request(shot, clip.duration), clip.path.absolute()
        self._played.append(request["seconds_span"])
        self._spans[shot.index] = request["seconds_span"]
        self._clips.append(clip)
        if hasattr(self._hooks, "reset"):
            self._update_film()
        hook = "observe_segment" if hasattr(self._hooks, "observe_segment") else "observe"
        fps, start = clip.frame_count / clip.duration, _time_before_any_write()
        self._call(hook, **request, segment_video=str(video), video_path=video, fps=fps)
        self._observe_times.append((start, time.time()))

    def close(self) -> None:
        temp_dir, self._temp_dir = self._temp_dir, None
        with temp_dir or nullcontext():
            if temp_dir and hasattr(self._hooks, "finalize"):
                self._call("finalize")

    @property
    def _folder(self) -> Path:
        assert self._temp_dir is not None
        return Path(self._temp_dir.name)

    def _start(self, budget: int) -> None:
        self._start_time = _time_before_any_write()
        with self._code.constructing():
            self._hooks = self._code.component(**self._settings)
        self._temp_dir = tempfile.TemporaryDirectory(prefix="memreel-")
        for alternatives in (("compose",), ("observe_segment", "observe")):
            if not any(hasattr(self._hooks, hook) for hook in alternatives):
                raise self._contract_error(f"it has no {' or '.join(alternatives)}")
        if hasattr(self._hooks, "set_budget"):
            self._hooks.set_budget(budget)
        (self._folder / "work").mkdir()
        film = {"movie_id": "story", "source_video": str(self._folder / "film.mp4"), "fps": _FPS}
        movie = {**film, "seconds_span_by_chunk": self._spans, "work_dir": self._folder / "work"}
        try:
            if hasattr(self._hooks, "preflight") and (reason := self._call("preflight", **movie)):
                raise self._contract_error(f"its preflight refuses: {reason}")
            if hasattr(self._hooks, "reset"):
                self._call("reset", **movie)
        except (LookupError, ValueError, OSError) as error:
            raise self._contract_error(
                f"it fails before the first shot ({explain(error)}). Memreel cannot serve "
                "source_video or seconds_span_by_chunk in reset: both grow as the story plays"
            ) from error

    def _update_film(self) -> None:
        if len({(clip.size, clip.path.suffix) for clip in self._clips}) > 1:
            raise self._contract_error(
                "these clips differ in size or kind, so they make no source_video"
            )
        paths, starts = [clip.path for clip in self._clips], [start for start, _ in self._played]
        join_clips(self._folder / "film.mp4", paths, starts)

    def _request(self, shot: Shot, duration: float) -> dict[str, Any]:
        start = self._played[-1][1] if self._played else 0.0
        span = (start, round(start + duration, 6))
        return {"chunk_id": shot.index, "prompt_text": shot.prompt, "seconds_span": span}

    def _call(self, hook: str, **fields: Any) -> Any:
        """Call a hook with the fields as named arguments, or as one object if it asks for that."""
        method = getattr(self._hooks, hook)
        parameters = inspect.signature(method).parameters
        request = SimpleNamespace(**fields, prompt=fields.get("prompt_text"), extras={})
        fields.pop("video_path", None)
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return method(**fields)
        if parameters.keys() <= fields.keys():
            return method(**{name: fields[name] for name in parameters})
        return method(request)

    def _to_reference(self, item: Any, score: float | None) -> Reference:
        seconds, chunk = _field(item, "source_seconds"), _field(item, "source_chunk_id")
        picture = None
        if image := _field(item, "image_path") or _field(item, "crop_abspath"):
            mtime = Path(image).stat().st_mtime
            if mtime < self._start_time and not Path(image).resolve().is_relative_to(
                self._folder.resolve()
            ):
                raise self._contract_error(f"its picture {image} was not made in this run")
            picture = without_transparency(read_picture(image))
            if seconds is None and chunk is None:
                observed_shots = (
                    i for i, (a, b) in enumerate(self._observe_times) if a <= mtime <= b
                )
                chunk = next(observed_shots, None)
        if seconds is None and chunk is None:
            raise self._contract_error("a reference has neither source_seconds nor source_chunk_id")
        for index, (start, end) in enumerate(self._played):
            if seconds is None and chunk == index:
                return Reference(index, (end - start) / 2, score=score, image=picture)
            if seconds is not None and start <= seconds < end:
                return Reference(index, round(seconds - start, 6), score=score, image=picture)
        moment = f"chunk {chunk}" if seconds is None else f"{seconds} s"
        raise self._contract_error(f"it points to {moment}, which has not been played")

    def _contract_error(self, problem: str) -> ContractError:
        return ContractError(f"Memory {self._name}, shot {len(self._played)}: {problem}.")


def _time_before_any_write() -> float:
    now = time.time()
    time.sleep(_FILE_CLOCK_SECONDS)
    return now


def _scored_items(answer: Any) -> list[tuple[Any, float | None]]:
    if not isinstance(answer, list | tuple):
        extras = _field(answer, "extras") or {}
        if rankings := extras.get("rrf_rankings"):
            return _fuse_rankings(rankings, int(extras.get("rrf_k", _RRF_K)))
        answer = _field(answer, "items") or _field(answer, "references") or []
    return [(item, _field(item, "score")) for item in answer]


def _fuse_rankings(rankings: Sequence[Sequence[Any]], k: int) -> list[tuple[Any, float | None]]:
    """Merge rankings by reciprocal rank. Items of one kind and moment are one item."""
    items, scores = dict[object, Any](), defaultdict[object, float](float)
    for ranking in rankings:
        for rank, item in enumerate(ranking, start=1):
            seconds = _field(item, "source_seconds")
            moment = (
                ("chunk", _field(item, "source_chunk_id")) if seconds is None else round(seconds, 3)
            )
            items.setdefault(key := (_field(item, "evidence_kind"), moment), item)
            scores[key] += 1 / (k + rank)
    return [(items[key], score) for key, score in scores.items()]


def _field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)
