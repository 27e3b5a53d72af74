"""Decode the pictures and clips that servers send."""

import io
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from memreel.common.errors import ContractError, MemreelError
from testbed import Rendering
from testbed.video.decode import decode, refuse_hdr
from testbed.video.pictures import without_transparency


def decode_picture(content: bytes, width: int | None, height: int | None) -> Image.Image:
    """Decode a keyframe, and refuse one of another size than was asked for."""
    try:
        opened = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP"))
        image = without_transparency(opened)
    except OSError as error:
        raise ValueError(f"it is no picture, and begins {content[:40]!r}") from error
    if image.size != (expected := (width or image.width, height or image.height)):
        raise ContractError(
            "The server painted {}x{}, and not {}x{}. Set keyframe.width and keyframe.height to a "
            "size that its model takes.".format(*image.size, *expected)
        )
    return image


@dataclass(frozen=True)
class ClipShape:
    """What a clip is asked to be. None accepts what the server makes."""

    width: int | None
    height: int | None
    frames: int | None
    fps: int | None

    def __post_init__(self) -> None:
        if not all(n is None or (type(n) is int and n > 0) for n in astuple(self)):
            raise MemreelError("width, height, frames and fps must be whole numbers above 0.")

    def decode(self, content: bytes, role: str) -> Rendering:
        with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
            (path := Path(folder, "served.mp4")).write_bytes(content)
            try:
                refuse_hdr(path)
                first, *_ = decoded = list(decode(path))
            except (MemreelError, ValueError) as error:
                raise ValueError(f"{error} It begins {content[:40]!r}") from error
        fps = round(len(decoded) / decoded[-1].end, 3)
        actual = (*first.size, len(decoded), round(fps))
        expected = tuple(n or found for n, found in zip(astuple(self), actual, strict=True))
        if actual != expected:
            form = "{}x{}, {} frames at {} a second"
            raise ContractError(
                f"The server sent {form.format(*actual)}, and not {form.format(*expected)}. Set "
                f"{role}.width, .height, .frames and .fps to what its model makes."
            )
        return Rendering(
            np.stack([np.asarray(frame.image()) for frame in decoded]), self.fps or fps
        )


def resized(clip: Rendering, size: tuple[int, int]) -> Rendering:
    if clip.frames.shape[2:0:-1] == size:
        return clip
    frames = (Image.fromarray(f).resize(size, Image.Resampling.BILINEAR) for f in clip.frames)
    return Rendering(np.stack([np.asarray(frame) for frame in frames]), clip.fps)
