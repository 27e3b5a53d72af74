"""Fit a reference to the limits of the models that take it, whether they are local or served."""

import math

from PIL import Image, ImageOps

# FLUX.2 refuses a shorter side, and silently shrinks a larger area. H3 refuses a longer shape.
_MIN_SIDE, _MAX_AREA, _MAX_ASPECT = 64, 1024 * 1024, 4


def pad_to_aspect_limit(image: Image.Image) -> Image.Image:
    shortest = math.ceil(max(image.size) / _MAX_ASPECT)
    size = max(image.width, shortest), max(image.height, shortest)
    return image if size == image.size else ImageOps.pad(image, size, color="grey")


def fit_reference(image: Image.Image, multiple: int = 1) -> Image.Image:
    """Pad and resize a picture that is out of bounds, with sides that are a `multiple`."""
    image = pad_to_aspect_limit(image)
    scale = max(1.0, _MIN_SIDE / min(image.size))
    scale = min(scale, math.sqrt(_MAX_AREA / (image.width * image.height)))
    width, height = (
        max(_MIN_SIDE, int(side * scale) // multiple * multiple) for side in image.size
    )
    return image.resize((width, height), Image.Resampling.LANCZOS)
