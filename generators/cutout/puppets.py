"""People, as paper puppets. Coordinates are on a 140 by 250 sheet, head centred at (70, 66)."""

from collections.abc import Sequence
from enum import IntEnum, auto
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from generators.cutout.looks import PUPPET_FORMS, Look
from generators.cutout.sprites import Sprite
from generators.cutout.vocabulary import INK, PALETTE

_SHEET = (140, 250)
_NECK = 94
_CHILD_BODY = 0.62
_LINE = 2.0


class _Paper(IntEnum):
    INK = auto()
    SKIN = auto()
    CLOTHES = auto()
    SHADE = auto()
    HAIR = auto()
    HEADWEAR = auto()
    TROUSERS = auto()
    LINEN = auto()
    WOOD = auto()
    BLUSH = auto()


_FIXED = {
    _Paper.INK: INK,
    _Paper.TROUSERS: (88, 96, 118),
    _Paper.LINEN: PALETTE["white"],
    _Paper.WOOD: (128, 84, 52),
    _Paper.BLUSH: (232, 132, 120),
}
_RECOLOURABLE = {
    _Paper.CLOTHES: ("colour", 1.0),
    _Paper.SHADE: ("colour", 0.82),
    _Paper.SKIN: ("skin", 1.0),
    _Paper.HAIR: ("hair", 1.0),
    _Paper.HEADWEAR: ("headwear_colour", 1.0),
}


class _Canvas:
    """Draws outlined shapes, compressing everything below the neck for a child."""

    def __init__(self, scale: float, child: bool) -> None:
        self.sheet = Image.new("L", (round(_SHEET[0] * scale), round(_SHEET[1] * scale)))
        self._draw = ImageDraw.Draw(self.sheet)
        self._scale, self._body = scale, _CHILD_BODY if child else 1.0
        self._line = max(1, round(_LINE * scale))

    def _points(self, flat: Sequence[float]) -> list[tuple[float, float]]:
        return [
            (x * self._scale, (y if y < _NECK else _NECK + (y - _NECK) * self._body) * self._scale)
            for x, y in zip(flat[::2], flat[1::2], strict=True)
        ]

    def shape(self, paper: _Paper, *corners: float) -> None:
        points = self._points(corners)
        self._draw.polygon(points, paper)
        self._draw.line([*points, *points[:2]], _Paper.INK, self._line, joint="curve")

    def both_sides(self, paper: _Paper, *corners: float) -> None:
        self.shape(paper, *corners)
        self.shape(paper, *(c if i % 2 else _SHEET[0] - c for i, c in enumerate(corners)))

    def oval(self, paper: _Paper, x: float, y: float, rx: float, ry: float = 0) -> None:
        self._draw.ellipse(self._bbox(x, y, rx, ry or rx), paper, _Paper.INK, self._line)

    def dot(self, paper: _Paper, x: float, y: float, radius: float) -> None:
        self._draw.ellipse(self._bbox(x, y, radius, radius), paper)

    def dome(self, paper: _Paper, x: float, y: float, rx: float, ry: float) -> None:
        self._draw.chord(self._bbox(x, y, rx, ry), 180, 360, paper, _Paper.INK, self._line)

    def smile(self, x: float, y: float, radius: float) -> None:
        self._draw.arc(self._bbox(x, y, radius, radius), 25, 155, _Paper.INK, self._line)

    def _bbox(self, x: float, y: float, rx: float, ry: float) -> tuple[float, ...]:
        ((cx, cy),) = self._points((x, y))
        return (
            cx - rx * self._scale,
            cy - ry * self._scale,
            cx + rx * self._scale,
            cy + ry * self._scale,
        )


def puppet(look: Look, scale: float = 2.0) -> Sprite:
    return _puppet(tuple(look[trait] for trait in PUPPET_FORMS), scale)


@lru_cache(maxsize=32)
def _puppet(values: tuple[str, ...], scale: float) -> Sprite:
    form = dict(zip(PUPPET_FORMS, values, strict=True))
    canvas = _Canvas(scale, form["age"] == "child")
    _draw_body(canvas, form)
    _draw_behind_head(canvas, form)
    _draw_face(canvas, form)
    _draw_hair_and_headwear(canvas, form)

    traits = ("colour", "skin", "hair") + (
        ("headwear_colour",) if form["headwear"] != "none" else ()
    )
    fixed = np.zeros((len(_Paper) + 1, 4), np.float32)
    weights = np.zeros((len(_Paper) + 1, len(traits)), np.float32)
    fixed[1:, 3] = 255
    for paper, colour in _FIXED.items():
        fixed[paper, :3] = colour
    for paper, (trait, weight) in _RECOLOURABLE.items():
        if trait in traits:
            weights[paper, traits.index(trait)] = weight
    papers = np.asarray(canvas.sheet)
    papers = np.rot90(papers) if form["pose"] == "lying" else papers
    return Sprite(fixed.take(papers, 0), weights.take(papers, 0), traits).outlined(scale)


def _draw_body(canvas: _Canvas, form: Look) -> None:
    garment, woman = form["cut"], form["sex"] == "woman"
    if form["cane"] == "yes":
        canvas.shape(_Paper.WOOD, 108, 160, 126, 160, 126, 244, 118, 244, 118, 170, 108, 170)
    if woman:
        canvas.both_sides(_Paper.SKIN, 54, 190, 65, 190, 64, 236, 55, 236)
    else:
        canvas.both_sides(_Paper.TROUSERS, 46, 165, 70, 165, 68, 236, 47, 236)
    canvas.both_sides(_Paper.WOOD, 48, 232, 68, 232, 68, 244, 40, 244, 41, 237)
    if woman and garment != "robe":
        canvas.shape(_Paper.SHADE, 46, 160, 94, 160, 106, 208, 34, 208)

    sleeves = _Paper.LINEN if garment == "apron" else _Paper.SHADE
    canvas.oval(_Paper.SKIN, 31, 166, 8)
    canvas.oval(_Paper.SKIN, 109, 166, 8)
    canvas.both_sides(sleeves, 50, 96, 38, 104, 22, 158, 40, 163, 52, 130)
    if garment == "robe":
        hem = (108, 222, 32, 222) if woman else (97, 208, 43, 208)
        canvas.shape(_Paper.CLOTHES, 48, 94, 92, 94, 92, 146, *hem, 48, 146)
        canvas.shape(_Paper.LINEN, 48, 142, 92, 142, 93, 152, 47, 152)
    elif garment == "apron":
        canvas.shape(_Paper.LINEN, 48, 94, 92, 94, 95, 170, 45, 170)
        canvas.shape(
            _Paper.CLOTHES, 53, 104, 87, 104, 88, 132, 97, 142, 97, 196, 43, 196, 43, 142, 52, 132
        )
        canvas.shape(_Paper.SHADE, 59, 156, 81, 156, 81, 174, 59, 174)
    else:
        canvas.both_sides(_Paper.CLOTHES, 48, 94, 70, 94, 70, 178, 42, 178)
        for y in (122, 142, 162):
            canvas.dot(_Paper.LINEN, 77, y, 3)
    if garment == "cape":
        canvas.both_sides(_Paper.CLOTHES, 70, 92, 44, 94, 32, 106, 16, 150, 50, 162, 70, 118)


def _draw_behind_head(canvas: _Canvas, form: Look) -> None:
    if form["headwear"] == "headscarf":
        canvas.oval(_Paper.HEADWEAR, 70, 62, 39, 40)
    if form["hairstyle"] == "long":
        canvas.both_sides(_Paper.HAIR, 42, 56, 34, 72, 30, 112, 52, 116, 56, 84)
    elif form["hairstyle"] == "braid":
        for step in range(4):
            canvas.oval(_Paper.HAIR, 41 - step, 82 + 13 * step, 9)
    elif form["hairstyle"] == "bun":
        canvas.oval(_Paper.HAIR, 106, 56, 15)


def _draw_face(canvas: _Canvas, form: Look) -> None:
    canvas.oval(_Paper.SKIN, 70, 66, 31)
    for x in (51, 89):
        canvas.dot(_Paper.BLUSH, x, 77, 4)
    if form["beard"] == "yes":
        canvas.shape(_Paper.HAIR, 40, 72, 56, 80, 70, 77, 84, 80, 100, 72, 95, 98, 70, 120, 45, 98)
    for x in (58, 82):
        if form["glasses"] == "yes":
            canvas.dot(_Paper.INK, x, 68, 12)
            canvas.dot(_Paper.LINEN, x, 68, 8.5)
        if form["pose"] == "lying":
            canvas.smile(x, 65, 6)
        else:
            canvas.dot(_Paper.INK, x, 68, 3.4)
    canvas.smile(70, 79, 8)


def _draw_hair_and_headwear(canvas: _Canvas, form: Look) -> None:
    if form["hairstyle"] == "bald":
        canvas.both_sides(_Paper.HAIR, 46, 50, 34, 54, 32, 72, 43, 74)
    else:
        fringe = (37, 70, 36, 50, 45, 37, 58, 31, 82, 31, 95, 37, 104, 50, 103, 70, 94, 58)
        canvas.shape(_Paper.HAIR, *fringe, 76, 54, 60, 57, 46, 57)
    match form["headwear"]:
        case "cap":
            canvas.dome(_Paper.HEADWEAR, 70, 45, 34, 24)
            canvas.shape(_Paper.HEADWEAR, 18, 47, 26, 38, 104, 38, 104, 47)
        case "hat":
            canvas.oval(_Paper.HEADWEAR, 70, 40, 50, 9)
            canvas.shape(_Paper.HEADWEAR, 45, 38, 49, 8, 91, 8, 95, 38)
        case "headscarf":
            canvas.dome(_Paper.HEADWEAR, 70, 47, 36, 26)
        case "helmet":
            canvas.shape(_Paper.HEADWEAR, 64, 6, 76, 6, 76, 20, 64, 20)
            canvas.dome(_Paper.HEADWEAR, 70, 47, 40, 34)
        case "crown":
            canvas.shape(_Paper.HEADWEAR, 44, 42, 38, 10, 56, 24, 70, 6, 84, 24, 102, 10, 96, 42)
