"""A clip's reference video. It is large, so only the frames that are compared are converted."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from analysis.revisit.image_series import Pixels, read_image, series_in
from memreel.common.errors import MemreelError
from testbed.video.decode import decode, stored_frame_count


class ReferenceVideo:
    def __init__(self, source: Path) -> None:
        self.source = source

    @cached_property
    def _images(self) -> list[Path]:
        return series_in(self.source)

    @cached_property
    def count(self) -> int:
        if not self.source.exists():
            raise MemreelError(f"The reference {self.source} is missing. Check --data.")
        return len(self._images) if self.source.is_dir() else stored_frame_count(self.source)

    def frames(self, indices: Collection[int]) -> Iterator[tuple[int, Pixels]]:
        """Yield these frames in order and at full size, from one pass."""
        if self.source.is_dir():
            yield from ((index, read_image(self._images[index])) for index in sorted(indices))
            return
        index = -1
        for index, frame in enumerate(decode(self.source)):
            if index in indices:
                yield index, np.asarray(frame.image())
        if index + 1 != self.count:
            raise MemreelError(
                f"{self.source} stores {self.count} frames and shows {index + 1}. Replace the file."
            )
