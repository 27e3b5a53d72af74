"""Read image files with a size limit, and encode images."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image

from memreel.common.errors import MemreelError

#: The limit for an image or a video frame. An 8K frame has 33 million.
MAX_PIXELS = 40_000_000
GREY = 128
#: Pillow opens some other formats, such as EPS, by running an external program.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "HEIF")
register_heif_opener()


def check_size(path: Path, width: int, height: int, max_pixels: int = MAX_PIXELS) -> None:
    if width * height > max_pixels:
        raise _too_large_error(path, max_pixels)


def _too_large_error(path: Path, max_pixels: int) -> MemreelError:
    return MemreelError(f"{path} is over the limit of {max_pixels:,} pixels. Scale it down.")


@contextmanager
def open_picture(path: Path, max_pixels: int = MAX_PIXELS) -> Iterator[Image.Image]:
    """Open a picture and check its size, without decoding any pixel."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            check_size(path, *image.size, max_pixels)
            yield image
    except Image.DecompressionBombError as error:
        raise _too_large_error(path, max_pixels) from error
    except FileNotFoundError as error:
        raise MemreelError(f"{path} does not exist. Check the path.") from error
    except OSError as error:
        raise MemreelError(f"{path} is damaged or not an image. Replace it.") from error


def read_picture(path: str | Path) -> Image.Image:
    with open_picture(Path(path)) as image:
        return image.copy()


def without_transparency(image: Image.Image) -> Image.Image:
    """Return a new RGB picture without metadata, grey wherever this one is transparent."""
    background = Image.new("RGBA", image.size, (GREY, GREY, GREY))
    flat = Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")
    return Image.frombytes("RGB", image.size, flat.tobytes())


def encode_png(image: Image.Image) -> bytes:
    """Encode a picture's pixels, without its metadata."""
    pixels = Image.fromarray(np.asarray(image.convert("RGB")))
    pixels.save(buffer := io.BytesIO(), "PNG", compress_level=2)
    return buffer.getvalue()


def small_webp(image: Image.Image, side: int) -> str:
    """Return a thumbnail in base64, for a page or a JSON file."""
    (small := image.copy()).thumbnail((side, side))
    small.save(buffer := io.BytesIO(), "WEBP", quality=55)
    return base64.b64encode(buffer.getvalue()).decode()
