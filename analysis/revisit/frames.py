"""A video or a folder of images, decoded once and then read in any order."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from analysis.revisit.image_series import Pixels as Pixels
from analysis.revisit.image_series import images_in, read_image, series_in, was_misread
from memreel.common.errors import MemreelError
from testbed.disk.files import hash_json
from testbed.hashes import cached_file_hash
from testbed.video.decode import decode

MAX_DECODED_GIB = 32


def hash_files(*paths: Path | None) -> str:
    """Hash these files, and the images in these folders."""
    files = [file for path in paths if path for file in images_in(path) or [path]]
    decoding_changed = any(
        was_misread(image) for path in paths if path for image in images_in(path)
    )
    salt = ["upright"] if decoding_changed else []
    return hash_json([*(cached_file_hash(file) for file in files if file.is_file()), *salt])[:16]


class Frames:
    """RGB frames, memory-mapped from a temporary file so that long videos need little RAM."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self._seconds = 0.0
        self._error: MemreelError | None = None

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
        if self._error:
            raise self._error
        with tempfile.TemporaryFile() as spool:
            try:
                return np.memmap(spool, np.uint8, "r", shape=self._spool(spool))
            except MemreelError as error:
                self._error = error
                raise

    def _spool(self, spool: IO[bytes]) -> tuple[int, ...]:
        shapes: list[tuple[int, ...]] = []
        for frame in self._decode_frames():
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

    def _decode_frames(self) -> Iterator[Pixels]:
        if not self.source.is_dir():
            for frame in decode(self.source):
                self._seconds = frame.end
                yield np.asarray(frame.image())
        yield from map(read_image, series_in(self.source))
