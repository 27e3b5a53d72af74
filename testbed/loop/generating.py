"""Calling a generator, and checking what it returns."""

import tempfile
from collections import deque
from copy import deepcopy
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stories.secrets import without_secrets
from testbed.contracts import Rendering, as_json
from testbed.disk.files import file_digest
from testbed.errors import ContractError
from testbed.loop.inputs import ShotInputs
from testbed.video.encoding import as_uint8, check_even, write_clip
from testbed.video.pictures import without_transparency

_spare_frames: deque[NDArray[np.uint8]] = deque(maxlen=2)


def call_generator(source: Any, name: str, inputs: ShotInputs) -> Rendering:
    """Generate one clip, and return it in the plain types that are saved."""
    arguments = [inputs.shot.prompt, deepcopy(list(inputs.pictures)), inputs.seed]
    if (first := inputs.first_frame) and inputs.shot.camera:
        arguments += [first.copy(), inputs.shot.camera.resized(first.size)]
    rendering = source.generate(*arguments)
    try:
        if not isinstance(rendering, Rendering):
            raise ContractError(f"It must return a Rendering, not a {type(rendering).__name__}.")
        frames, keyframe = as_uint8(rendering.frames), rendering.keyframe
        check_even(*frames.shape[2:0:-1])
        fps: Any = rendering.fps
        report = without_secrets(as_json(dict(rendering.report), "Its report"))
        # The generator may write over its frames before they are saved.
        frames = _copy_of(frames)
        fps = fps.item() if hasattr(fps, "item") else fps
        if not (isinstance(fps, Real) and 0 < float(fps) <= 1000):
            raise ContractError(f"Its frame rate must lie between 0 and 1000, not {fps!r}.")
        if not isinstance(keyframe, Image.Image | None):
            keyframe = Image.fromarray(as_uint8(keyframe[None])[0])
        return Rendering(frames, float(fps), keyframe and without_transparency(keyframe), report)
    except ContractError as error:
        code = getattr(source.generate, "__wrapped__", source.generate).__code__
        place = f"{code.co_filename}, line {code.co_firstlineno}"
        raise ContractError(f"Generator {name} ({place}): {error}") from error


def recycle(rendering: Rendering) -> None:
    """Let a later clip be copied into this one's memory. Its frames must not be used again."""
    _spare_frames.append(rendering.frames)


def _copy_of(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    # The generator waits meanwhile, and fresh memory takes ten times as long to fill.
    spare = _spare_frames.pop() if _spare_frames else None
    if spare is None or spare.shape != frames.shape:
        return frames.copy()
    np.copyto(spare, frames)
    return spare


def clip_digest(rendering: Rendering) -> str:
    """Return the digest that the rendering's file would have."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        write_clip(path := Path(folder, "clip.mp4"), rendering.frames, rendering.fps)
        return file_digest(path)
