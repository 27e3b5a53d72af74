"""Lay a scene out and paint it. Figures stand left to right, and never touch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from generators.cutout.backdrops import backdrop
from generators.cutout.looks import PERSON, CutoutFigure, Look
from generators.cutout.masks import fill_holes, outline_mask
from generators.cutout.props import prop
from generators.cutout.puppets import puppet
from generators.cutout.sprites import Sprite
from generators.cutout.vocabulary import PAPER

SIZE = (640, 360)
# The margins keep every figure whole while `pan` moves in.
_LEFT, _RIGHT, _TOP, _GROUND = 40, 600, 30, 326
_GAP = 14
_EDGE = 5
_PUPPET_SCALE = 0.54
_THING_SIDE, _GROUPED_SIDE = 150, 78
_STACK_BELOW = 0.8
_SHADOW = (60, 50, 70)


@dataclass(frozen=True)
class _Block:
    """One figure's copies, on a grid."""

    figure: CutoutFigure
    sprite: Sprite
    cell: tuple[float, float]
    columns: int

    @property
    def size(self) -> tuple[float, float]:
        rows = math.ceil(self.figure.count / self.columns)
        return self.columns * (self.cell[0] + _GAP), rows * (self.cell[1] + _GAP)


def _make_block(figure: CutoutFigure) -> _Block:
    look = figure.look
    if look["shape"] == PERSON:
        sprite = puppet(look)
        height, width = sprite.fixed.shape[:2]
        return _Block(figure, sprite, (width * _PUPPET_SCALE, height * _PUPPET_SCALE), figure.count)
    sprite = prop(look["shape"], look["mark"])
    side = _THING_SIDE if figure.count == 1 else _GROUPED_SIDE
    cell = (side * min(1, sprite.aspect), side * min(1, 1 / sprite.aspect))
    return _Block(figure, sprite, cell, columns=1 if figure.count == 1 else 2 + (figure.count > 6))


def _arrange_columns(blocks: Sequence[_Block], stack: bool) -> list[list[_Block]]:
    columns: list[list[_Block]] = []
    for block in blocks:
        candidates = (
            column
            for column in columns
            if sum(other.size[1] for other in column) + block.size[1] <= 1.15 * (_GROUND - _TOP)
            and PERSON not in (column[0].figure.look["shape"], block.figure.look["shape"])
        )
        if stack and (column := next(candidates, None)):
            column.append(block)
        else:
            columns.append([block])
    return columns


def _fit_scale(columns: Sequence[Sequence[_Block]]) -> float:
    width = sum(max(block.size[0] for block in column) for column in columns)
    height = max(sum(block.size[1] for block in column) for column in columns)
    return min(1.0, (_RIGHT - _LEFT) / width, (_GROUND - _TOP) / height)


def _placements(figures: Sequence[CutoutFigure]) -> Iterator[tuple[_Block, float, float, float]]:
    """Yield each copy's block, centre line, base line and scale."""
    blocks = [_make_block(figure) for figure in figures]
    columns = _arrange_columns(blocks, stack=False)
    if _fit_scale(columns) < _STACK_BELOW:
        columns = _arrange_columns(blocks, stack=True)
    scale = _fit_scale(columns)
    widths = [scale * max(block.size[0] for block in column) for column in columns]
    spare = (_RIGHT - _LEFT - sum(widths)) / (len(columns) + 1)
    left = _LEFT + spare
    for column, width in zip(columns, widths, strict=True):
        base = float(_GROUND)
        for block in column:
            step_x, step_y = (scale * (side + _GAP) for side in block.cell)
            for copy in range(block.figure.count):
                row, place = divmod(copy, block.columns)
                in_row = min(block.columns, block.figure.count - row * block.columns)
                centre = left + width / 2 + (place - (in_row - 1) / 2) * step_x
                yield block, centre, base - row * step_y, scale
            base -= scale * block.size[1]
        left += width + spare


def centres(figures: Sequence[CutoutFigure]) -> list[tuple[CutoutFigure, float, float]]:
    """Return the middle of each copy of each figure, as fractions of the picture."""
    return [
        (block.figure, centre / SIZE[0], (base - scale * block.cell[1] / 2) / SIZE[1])
        for block, centre, base, scale in (_placements(figures) if figures else ())
    ]


def paint(figures: Sequence[CutoutFigure], place: Look) -> Image.Image:
    picture = backdrop(place["setting"], place["colour"], SIZE).copy()
    if not figures:
        return picture
    layer = Image.new("RGBA", SIZE)
    for block, centre, base, scale in _placements(figures):
        width, height = (max(2, round(side * scale)) for side in block.cell)
        cutout = block.sprite.painted(block.figure.look, (width, height))
        layer.alpha_composite(cutout, (round(centre - width / 2), round(base - height)))

    solid = fill_holes(np.asarray(layer.getchannel("A")) > 127)
    rim, edge = outline_mask(solid, _EDGE)
    coverage = solid * np.uint8(255)
    coverage[rim] = edge * 255
    card = Image.fromarray(coverage)
    shadow = card.filter(ImageFilter.GaussianBlur(3)).point(lambda value: value // 5)
    picture.paste(_SHADOW, (3, 4), shadow)
    picture.paste(PAPER, (0, 0), card)
    picture.paste(layer, (0, 0), layer)
    return picture
