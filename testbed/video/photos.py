"""Convert a user's photo to a normalised image and a one-frame clip."""

import io
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from testbed.video.encode import write_timed
from testbed.video.pictures import GREY, encode_png, open_picture, without_transparency

#: Short enough to give exactly one still at any bundled memory's sampling rate.
SECONDS = 0.5
_MAX_PHOTO_PIXELS = 120_000_000
_MAX_SIDE = 1280
#: Image models reject a more extreme aspect ratio.
_MAX_ASPECT_RATIO = 4
_MODE_BY_COLOR_SPACE = {"GRAY": "L", "CMYK": "CMYK"}


def read_photo(path: Path) -> Image.Image:
    """Read a photo upright, opaque, in sRGB, with even sides, and without its metadata."""
    with open_picture(path, _MAX_PHOTO_PIXELS) as photo:
        photo.draft(None, (_MAX_SIDE, _MAX_SIDE))
        image, profile = ImageOps.exif_transpose(photo), photo.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if profile:
        image = _convert_to_srgb(image, profile)
    image = without_transparency(image)
    image.thumbnail((_MAX_SIDE, _MAX_SIDE), Image.Resampling.LANCZOS)
    min_side = -(-max(image.size) // _MAX_ASPECT_RATIO)
    width, height = (max(side, min_side) + max(side, min_side) % 2 for side in image.size)
    canvas = Image.new("RGB", (width, height), (GREY, GREY, GREY))
    canvas.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    return canvas


def _convert_to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """Apply a colour profile, in the mode that it describes, and keep any transparency."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _MODE_BY_COLOR_SPACE.get(source.profile.xcolor_space.strip(), "RGB")
        plain = image.convert("RGBA") if image.has_transparency_data else image
        if not _fits_profile(plain, mode):
            return image
        srgb = ImageCms.createProfile("sRGB")
        result = ImageCms.profileToProfile(plain.convert(mode), source, srgb, outputMode="RGB")
    except (ImageCms.PyCMSError, OSError):
        # Image viewers also ignore an unusable profile.
        return image
    if result and plain.mode == "RGBA":
        result.putalpha(plain.getchannel("A"))
    return result or image


def _fits_profile(image: Image.Image, mode: str) -> bool:
    """Return whether an ICC profile for `mode` is compatible with the image."""
    if "CMYK" in (mode, image.mode):
        return mode == image.mode
    if mode == "RGB":
        return True
    red, green, blue = image.convert("RGB").split()
    return red.tobytes() == green.tobytes() == blue.tobytes()


@lru_cache(maxsize=64)
def photo_files(path: Path, file_hash: str) -> dict[str, bytes]:
    """Return the photo's PNG and one-frame clip as bytes, keyed by file name."""
    photo = read_photo(path)
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        clip = Path(folder, "clip.mp4")
        write_timed(clip, [(np.asarray(photo), 0, SECONDS)], 1 / SECONDS, {"crf": "4"})
        return {f"{file_hash}.png": encode_png(photo), f"{file_hash}.mp4": clip.read_bytes()}
