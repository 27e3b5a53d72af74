"""Places, as layers of soft paper. Coordinates are on a 160 by 90 sheet."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from PIL import Image, ImageDraw

from generators.cutout.vocabulary import PALETTE, Rgb

_SHEET = (160, 90)
_CREAM: Rgb = (222, 216, 202)
_SUN: Rgb = (236, 214, 150)
_GRASS: Rgb = (150, 186, 128)
_LEAVES: Rgb = (108, 154, 116)
_WATER: Rgb = (116, 164, 192)
_SAND: Rgb = (220, 196, 150)
_STONE: Rgb = (160, 158, 164)
_WOOD: Rgb = (176, 140, 108)
_BRICK: Rgb = (192, 128, 112)
_SNOW: Rgb = (208, 218, 228)
_DUSK: Rgb = (104, 104, 132)


class _Sheet:
    def __init__(self, tint: Rgb, width: int) -> None:
        self._tint, self._scale = tint, width / _SHEET[0]
        self.image = Image.new("RGB", (width, round(_SHEET[1] * self._scale)), self.tinted(_CREAM))
        self._draw = ImageDraw.Draw(self.image)

    def tinted(self, colour: Rgb, share: float = 0.42) -> Rgb:
        red, green, blue = (
            round(c + (t - c) * share) for c, t in zip(colour, self._tint, strict=True)
        )
        return red, green, blue

    def shape(self, colour: Rgb, *corners: float) -> None:
        self._draw.polygon([c * self._scale for c in corners], colour)

    def box(self, colour: Rgb, x: float, y: float, width: float, height: float) -> None:
        self.shape(colour, x, y, x + width, y, x + width, y + height, x, y + height)

    def oval(self, colour: Rgb, x: float, y: float, rx: float, ry: float = 0) -> None:
        corners = (x - rx, y - (ry or rx), x + rx, y + (ry or rx))
        self._draw.ellipse([c * self._scale for c in corners], colour)

    def land(self, colour: Rgb, top: float, swell: float = 0, period: float = 70) -> None:
        edge = ((x, top + swell * math.sin(x / period * math.tau + top)) for x in range(161))
        self.shape(colour, *(c for point in edge for c in point), 160, 90, 0, 90)

    def sky(self, sun_x: float) -> None:
        self.oval(_SUN, sun_x, 15, 8)
        for x, y in ((sun_x + 42) % 150, 12), ((sun_x + 98) % 150, 19):
            self.oval(_CREAM, x, y, 11, 3)
            self.oval(_CREAM, x + 2, y - 3, 6, 3.5)

    def peaks(self, colour: Rgb, xs: Sequence[float], top: float, half: float) -> None:
        for i, x in enumerate(xs):
            y = top + 8 * (i % 2)
            self.shape(colour, x - half, 70, x, y, x + half, 70)
            cap = half * 10 / (70 - y)
            self.shape(_SNOW, x - cap, y + 10, x, y, x + cap, y + 10, x, y + 8)

    def trees(self, xs: Sequence[float], top: float, radius: float) -> None:
        for i, x in enumerate(xs):
            self.box(_WOOD, x - 1.5, top, 3, 70 - top)
            self.oval(self.tinted(_LEAVES, 0.15), x, top + 5 * (i % 2), radius, radius * 1.2)

    def window(self, x: float, y: float, width: float, height: float) -> None:
        self.box(_CREAM, x - 1.5, y - 1.5, width + 3, height + 3)
        self.box((170, 202, 220), x, y, width, height)
        self.box(_CREAM, x + width / 2 - 0.5, y, 1, height)
        self.box(_CREAM, x, y + height / 2 - 0.5, width, 1)

    def floor(self, colour: Rgb, top: float = 66) -> None:
        self.land(_CREAM, top - 2)
        self.land(colour, top)


_SETTINGS: dict[str, Callable[[_Sheet], None]] = {}


def _setting(draw: Callable[[_Sheet], None]) -> None:
    _SETTINGS[draw.__name__] = draw


@_setting
def shore(s: _Sheet) -> None:
    s.sky(128)
    s.land(_WATER, 40)
    s.land(_SNOW, 60, 2, 30)
    s.land(_SAND, 64, 2, 45)


@_setting
def harbour(s: _Sheet) -> None:
    s.sky(26)
    s.land(_WATER, 36, 0.6, 9)
    for x in range(8, 160, 24):
        s.box(_WOOD, x, 50, 4, 20)
    s.land(_WOOD, 66)


@_setting
def river(s: _Sheet) -> None:
    s.sky(70)
    s.land(_LEAVES, 34, 4, 50)
    s.land(_WATER, 47, 2, 90)
    s.land(_GRASS, 68, 2, 60)


@_setting
def forest(s: _Sheet) -> None:
    s.land(_LEAVES, 62, 2)
    s.trees(range(6, 170, 25), 16, 14)
    s.land(_GRASS, 70, 1.5, 50)


@_setting
def field(s: _Sheet) -> None:
    s.sky(30)
    s.land(_LEAVES, 46, 6, 120)
    s.land((200, 196, 124), 56, 4, 95)
    s.land(_GRASS, 68, 2, 80)


@_setting
def garden(s: _Sheet) -> None:
    s.sky(84)
    s.trees((14, 146), 30, 15)
    for x in range(2, 160, 7):
        s.shape(_CREAM, x, 70, x, 52, x + 2, 49, x + 4, 52, x + 4, 70)
    s.land(_GRASS, 66)


@_setting
def mountain(s: _Sheet) -> None:
    s.peaks(_STONE, (24, 70, 112, 150), 10, 42)
    s.land((164, 170, 134), 66, 3, 110)


@_setting
def snow(s: _Sheet) -> None:
    s.oval(_CREAM, 120, 22, 7)
    s.peaks((170, 194, 216), (10, 48, 140), 30, 30)
    s.land(_SNOW, 60, 3, 100)


@_setting
def desert(s: _Sheet) -> None:
    s.oval(_SUN, 40, 22, 13)
    s.land((212, 166, 116), 47, 6, 100)
    s.land(_SAND, 62, 5, 130)


@_setting
def street(s: _Sheet) -> None:
    for i, x in enumerate(range(0, 160, 27)):
        top = 24 + 9 * (i % 3)
        s.box((_BRICK, _SAND, s.tinted(_STONE))[i % 3], x, top, 25, 50)
        s.shape(_WOOD, x - 1, top, x + 12.5, top - 10, x + 26, top)
        s.window(x + 8, top + 6, 9, 10)
    s.floor(_STONE, 68)


@_setting
def market(s: _Sheet) -> None:
    for x in range(4, 160, 53):
        s.box(_WOOD, x + 1, 24, 2, 44)
        s.box(_WOOD, x + 43, 24, 2, 44)
        s.box(_WOOD, x + 1, 54, 44, 14)
        for stripe in range(6):
            colour = _CREAM if stripe % 2 else s.tinted(_BRICK, 0.3)
            s.box(colour, x + 7.7 * stripe, 16, 7.7, 11)
            s.oval(colour, x + 7.7 * stripe + 3.85, 27, 3.85)
    s.land(_SAND, 68)


@_setting
def tower(s: _Sheet) -> None:
    s.sky(60)
    s.shape(_CREAM, 118, 70, 123, 18, 139, 18, 144, 70)
    s.shape(_BRICK, 120, 18, 131, 5, 142, 18)
    s.box(_DUSK, 128, 24, 6, 9)
    s.land(_STONE, 62, 4, 150)
    s.land(_GRASS, 74, 2)


@_setting
def station(s: _Sheet) -> None:
    for x in range(14, 160, 44):
        s.box(_DUSK, x, 8, 3, 60)
    s.box(_BRICK, 0, 0, 160, 12)
    s.oval(_CREAM, 80, 21, 7)
    s.land(_DUSK, 56)
    s.floor(_STONE)


@_setting
def cave(s: _Sheet) -> None:
    s.land(_DUSK, 0)
    s.oval(s.tinted(_STONE), 80, 54, 76, 46)
    for x in range(20, 150, 22):
        s.shape(_DUSK, x - 6, 4, x, 24 + x % 9, x + 6, 4)
    s.land((134, 124, 124), 70, 2, 40)


@_setting
def space(s: _Sheet) -> None:
    s.land(_DUSK, 0)
    for star in range(28):
        s.oval(_CREAM, star * 53 % 160, star * star * 29 % 53, 0.6)
    s.oval(_WATER, 128, 20, 11)
    s.land(s.tinted(_STONE), 60, 3, 120)


@_setting
def room(s: _Sheet) -> None:
    s.window(18, 14, 28, 28)
    s.window(114, 14, 28, 28)
    s.floor(_WOOD)
    s.oval(s.tinted(_BRICK, 0.3), 80, 79, 58, 8)


@_setting
def workshop(s: _Sheet) -> None:
    s.window(62, 14, 36, 20)
    for x in (10, 146):
        s.box(_WOOD, x, 0, 4, 66)
    s.box(_WOOD, 0, 5, 160, 4)
    s.box(_WOOD, 0, 48, 160, 4)
    s.floor(_STONE)


@_setting
def library(s: _Sheet) -> None:
    for y in (20, 40, 60):
        for i, x in enumerate([*range(4, 52, 5), *range(108, 156, 5)]):
            height = 9 + (x * y) % 7
            s.box((_BRICK, _LEAVES, _WATER, _SAND)[(i + y // 20) % 4], x, y - height, 4, height)
        s.box(_WOOD, 0, y, 160, 2.5)
    s.floor(_WOOD, 68)


@_setting
def stage(s: _Sheet) -> None:
    s.shape(s.tinted(_SUN, 0.2), 70, 0, 90, 0, 124, 68, 36, 68)
    s.floor(_WOOD, 68)
    curtain = (176, 96, 104)
    s.shape(curtain, 0, 0, 30, 0, 20, 36, 8, 50, 12, 72, 0, 72)
    s.shape(curtain, 160, 0, 130, 0, 140, 36, 152, 50, 148, 72, 160, 72)
    for x in range(8, 160, 16):
        s.oval(curtain, x, 2, 9, 8)


@_setting
def hall(s: _Sheet) -> None:
    s.land(_CREAM, 0)
    for x in range(20, 160, 40):
        s.oval(s.tinted(_CREAM), x, 24, 15)
        s.box(s.tinted(_CREAM), x - 15, 24, 30, 44)
    s.floor((186, 178, 170))


def settings() -> list[str]:
    return list(_SETTINGS)


def draw_backdrop(setting: str, tint: Rgb, size: tuple[int, int]) -> Image.Image:
    sheet = _Sheet(tint, max(2 * size[0], 320))
    _SETTINGS[setting](sheet)
    return sheet.image.resize(size, Image.Resampling.BOX)


@lru_cache(maxsize=64)
def backdrop(setting: str, colour: str, size: tuple[int, int]) -> Image.Image:
    return draw_backdrop(setting, PALETTE[colour], size)
