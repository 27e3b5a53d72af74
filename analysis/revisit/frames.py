"""A video or a folder of images, decoded once and then read in any order."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stories.errors import MemreelError
from testbed.files import json_digest, sampled_digest
from testbed.video import decode

Pixels = NDArray[np.uint8]

MAX_DECODED_GIB = 32
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


def images_in(folder: Path) -> list[Path]:
    """In the order of their names as text, which is how MemoBench sorts them."""
    found = folder.iterdir() if folder.is_dir() else ()
    return sorted(p for p in found if p.suffix.lower() in _IMAGE_SUFFIXES and p.name[0] != ".")


def content_digest(*paths: Path | None) -> str:
    """Changes whenever one of these files, or an image in one of these folders, does."""
    files = [file for path in paths if path for file in images_in(path) or [path]]
    return json_digest([sampled_digest(file) for file in files if file.is_file()])[:16]


class Frames:
    """RGB frames. They wait in a temporary file, so a long video needs little memory."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self._seconds = 0.0
        self._failure: MemreelError | None = None

    def __len__(self) -> int:
        return len(self._pixels)

    def __getitem__(self, index: int) -> Pixels:
        return np.array(self._pixels[index])

    @property
    def fps(self) -> float:
        count = len(self)
        return round(count / self._seconds, 3)

    @cached_property
    def _pixels(self) -> Pixels:
        if self._failure:
            raise self._failure
        with tempfile.TemporaryFile() as spool:
            try:
                return np.memmap(spool, np.uint8, "r", shape=self._spool(spool))
            except MemreelError as error:
                self._failure = error
                raise

    def _spool(self, spool: IO[bytes]) -> tuple[int, ...]:
        shapes: list[tuple[int, ...]] = []
        for frame in self._decoded():
            shapes.append(frame.shape)
            if frame.shape != shapes[0]:
                raise MemreelError(f"{self.source} changes size at frame {len(shapes) - 1}.")
            if len(shapes) * frame.nbytes > MAX_DECODED_GIB * 2**30:
                raise MemreelError(f"{self.source} is over {MAX_DECODED_GIB} GiB of pixels.")
            spool.write(frame.tobytes())
        if not shapes:
            raise MemreelError(f"{self.source} holds no frames.")
        spool.flush()
        return len(shapes), *shapes[0]

    def _decoded(self) -> Iterator[Pixels]:
        if not self.source.is_dir():
            for frame in decode(self.source):
                self._seconds = frame.end
                yield np.asarray(frame.image())
        for path in images_in(self.source):
            try:
                yield np.asarray(Image.open(path).convert("RGB"))
            except (OSError, Image.DecompressionBombError) as error:
                raise MemreelError(f"{path} is damaged or not an image. Replace it.") from error
