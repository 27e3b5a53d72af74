"""Recolourable artwork. The painter fills the colours in, and recognition solves for them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from generators.cutout.masks import bbox_slices, outline_mask
from generators.cutout.vocabulary import INK, PALETTE, SKINS, Rgb

Pixels = NDArray[np.float32]


def shades(trait: str) -> Mapping[str, Rgb]:
    return SKINS if trait == "skin" else PALETTE


@dataclass(frozen=True)
class Sprite:
    """A pixel is `fixed`, plus each trait's colour times that trait's weight."""

    #: (height, width, 4): premultiplied RGBA, in 0..255.
    fixed: Pixels
    #: (height, width, traits)
    weights: Pixels
    traits: tuple[str, ...]

    @property
    def aspect(self) -> float:
        return float(self.fixed.shape[1] / self.fixed.shape[0])

    def painted(self, look: Mapping[str, str], size: tuple[int, int]) -> Image.Image:
        colours = np.array([shades(trait)[look[trait]] for trait in self.traits], np.float32)
        pixels = self.fixed.copy()
        pixels[..., :3] += self.weights @ colours
        image = Image.frombytes("RGBa", pixels.shape[1::-1], _as_bytes(pixels))
        return image.resize(size, Image.Resampling.LANCZOS).convert("RGBA")

    def resized(self, size: tuple[int, int]) -> "Sprite":
        return Sprite(resample(self.fixed, size), resample(self.weights, size), self.traits)

    def rotated(self, degrees: float) -> "Sprite":
        def turn(layers: Pixels) -> Pixels:
            planes = (Image.fromarray(plane) for plane in np.moveaxis(layers, -1, 0))
            rotated = [plane.rotate(degrees, Image.Resampling.BILINEAR, True) for plane in planes]
            return np.stack([np.asarray(plane) for plane in rotated], axis=-1)

        return Sprite(turn(self.fixed), turn(self.weights), self.traits).trimmed()

    def trimmed(self) -> "Sprite":
        window = bbox_slices(self.fixed[..., 3] > 127)
        return Sprite(self.fixed[window], self.weights[window], self.traits)

    def outlined(self, width: float) -> "Sprite":
        """Add an ink outline, and crop to it."""
        margin = ((int(width) + 2,) * 2,) * 2 + ((0, 0),)
        fixed, weights = np.pad(self.fixed, margin), np.pad(self.weights, margin)
        inside = fixed[..., 3] >= 128
        fixed[..., 3] = 255
        fixed *= inside[..., None]
        weights *= inside[..., None]
        rim, line = outline_mask(inside, width)
        fixed[rim] = line[:, None] * (*INK, 255)
        return Sprite(fixed, weights, self.traits).trimmed()


def resample(layers: Pixels, size: tuple[int, int]) -> Pixels:
    planes = (Image.fromarray(plane) for plane in np.moveaxis(layers, -1, 0))
    return np.stack([np.asarray(p.resize(size, Image.Resampling.BILINEAR)) for p in planes], -1)


def _as_bytes(pixels: Pixels) -> bytes:
    return pixels.clip(0, 255).round().astype(np.uint8).tobytes()
