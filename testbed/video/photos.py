"""A user's photo, as a plain picture and as a clip of one frame."""

import io
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from testbed.video.encode import write_timed
from testbed.video.pictures import GREY, open_picture, png_of, without_transparency

#: So short that it gives one still at any rate that a bundled memory samples.
SECONDS = 0.5
_MOST_PIXELS = 120_000_000
_LONGEST_SIDE = 1280
#: Of the longer side to the shorter. Image models refuse a thinner picture.
_MOST_RATIO = 4
_MODE_OF_SPACE = {"GRAY": "L", "CMYK": "CMYK"}


def read_photo(path: Path) -> Image.Image:
    """Read a photo upright, opaque, in sRGB, with even sides, and without its metadata."""
    with open_picture(path, _MOST_PIXELS) as photo:
        photo.draft(None, (_LONGEST_SIDE, _LONGEST_SIDE))
        image, profile = ImageOps.exif_transpose(photo), photo.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if profile:
        image = _in_srgb(image, profile)
    image = without_transparency(image)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    least = -(-max(image.size) // _MOST_RATIO)
    width, height = (max(side, least) + max(side, least) % 2 for side in image.size)
    framed = Image.new("RGB", (width, height), (GREY, GREY, GREY))
    framed.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    return framed


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """Apply a colour profile, in the mode that it describes, and keep any transparency."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _MODE_OF_SPACE.get(source.profile.xcolor_space.strip(), "RGB")
        plain = image.convert("RGBA") if image.has_transparency_data else image
        if not _can_be(plain, mode):
            return image
        srgb = ImageCms.createProfile("sRGB")
        result = ImageCms.profileToProfile(plain.convert(mode), source, srgb, outputMode="RGB")
    except (ImageCms.PyCMSError, OSError):
        # A viewer, too, ignores a profile that it cannot use.
        return image
    if result and plain.mode == "RGBA":
        result.putalpha(plain.getchannel("A"))
    return result or image


def _can_be(image: Image.Image, mode: str) -> bool:
    """Return whether a profile for this mode can be the picture's own."""
    if "CMYK" in (mode, image.mode):
        return mode == image.mode
    if mode == "RGB":
        return True
    red, green, blue = image.convert("RGB").split()
    return red.tobytes() == green.tobytes() == blue.tobytes()


@lru_cache(maxsize=64)
def photo_files(path: Path, digest: str) -> dict[str, bytes]:
    """Return the contents of its PNG and of its clip, by their names."""
    photo = read_photo(path)
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        clip = Path(folder, "clip.mp4")
        write_timed(clip, [(np.asarray(photo), 0, SECONDS)], 1 / SECONDS, {"crf": "4"})
        return {f"{digest}.png": png_of(photo), f"{digest}.mp4": clip.read_bytes()}
