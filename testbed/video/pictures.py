"""Reading picture files within a limit, and writing them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
from PIL import Image

from stories.errors import MemreelError

#: Of a picture, or of a video's frame. An 8K frame has 33 million.
MAX_PIXELS = 40_000_000
#: Pillow would hand some others, such as EPS, to another program.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM")


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(path)


def _too_large(path: Path) -> MemreelError:
    return MemreelError(f"{path} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.")


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """No pixel is decoded yet."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            check_size(path, *image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except FileNotFoundError as error:
        raise MemreelError(f"{path} does not exist. Check the path.") from error
    except OSError as error:
        raise MemreelError(f"{path} is damaged or not an image. Replace it.") from error


def read_picture(path: str | Path) -> Image.Image:
    with open_picture(Path(path)) as image:
        return image.copy()


def png_of(image: Image.Image) -> bytes:
    pixels = np.asarray(image.convert("RGB"))
    return imageio.imwrite("<bytes>", pixels, extension=".png", compress_level=2)
