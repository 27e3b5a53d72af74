"""A generator in two stages: paint the first frame, then animate it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from PIL.Image import Image

from testbed import MemreelError, ReferenceImage, Rendering
from testbed.contracts import GeneratorHooks, hooks_of
from testbed.loop.render_queue import run_stage
from testbed.video.encode import check_even


@dataclass(frozen=True)
class Keyframe:
    image: Image
    #: JSON that is saved with the shot.
    report: Mapping[str, Any] = field(default_factory=dict)


class KeyframeModel(Protocol):
    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe: ...


class VideoModel(Protocol):
    def animate(self, keyframe: Image, prompt: str, seed: int) -> Rendering:
        """Return a clip of the keyframe's size. A continued shot calls `extend`, if it has that."""


class KeyframeFirst:
    """Paints a keyframe and animates it. Only the keyframe model sees the references."""

    overlaps = True
    continues_without_references = True

    def __init__(self, keyframe: KeyframeModel, video: VideoModel) -> None:
        if size := getattr(keyframe, "size", None):
            check_even(*size)
        self._keyframe, self._video = keyframe, video
        self.is_remote = any(hooks_of(s, GeneratorHooks).is_remote for s in (keyframe, video))

    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        keyframe = run_stage(self._keyframe, lambda: self._keyframe.paint(prompt, references, seed))
        return self._animate(self._video.animate, keyframe, prompt, seed)

    def continue_from(
        self, prompt: str, references: Sequence[ReferenceImage], seed: int, first_frame: Image
    ) -> Rendering:
        animate = getattr(self._video, "extend", self._video.animate)
        return self._animate(animate, Keyframe(first_frame), prompt, seed)

    def check_length(self, prompt: str) -> None:
        for stage in (self._keyframe, self._video):
            if check := hooks_of(stage, GeneratorHooks).check_length:
                check(prompt)

    def _animate(
        self,
        animate: Callable[[Image, str, int], Rendering],
        keyframe: Keyframe,
        prompt: str,
        seed: int,
    ) -> Rendering:
        clip = run_stage(self._video, lambda: animate(keyframe.image, prompt, seed))
        if clip.frames.shape[2:0:-1] != keyframe.image.size:
            raise MemreelError(
                f"The clip is {clip.frames.shape[2:0:-1]} and its keyframe {keyframe.image.size}. "
                "A video model must keep the keyframe's size."
            )
        return Rendering(clip.frames, clip.fps, keyframe.image, {**keyframe.report, **clip.report})
