"""Procedural textures for a room's walls, floor and ceiling."""

import colorsys
import random

from PIL import Image, ImageDraw

Colour = tuple[int, int, int]
Size = tuple[int, int]
_WOOD = (92, 64, 44)


def _random_colour(rng: random.Random, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


def tiles(rng: random.Random, size: Size) -> Image.Image:
    floor, side = Image.new("RGB", size, _random_colour(rng, 0.25, 0.75)), rng.randint(28, 56)
    draw, dark = ImageDraw.Draw(floor), _random_colour(rng, 0.4, 0.5)
    for row, y in enumerate(range(0, size[1], side)):
        for x in range(row % 2 * side, size[0], 2 * side):
            draw.rectangle((x, y, x + side - 1, y + side - 1), dark)
    return floor


def plaster(rng: random.Random, size: Size) -> Image.Image:
    return Image.new("RGB", size, _random_colour(rng, 0.08, 0.95))


def wall(rng: random.Random, size: Size) -> Image.Image:
    """Draw wallpaper, and a row of doors, shelves and paintings."""
    paper, (width, height) = Image.new("RGB", size, _random_colour(rng, 0.35, 0.9)), size
    draw, x = ImageDraw.Draw(paper), rng.randint(5, 30)
    draw.rectangle((0, height * 0.8, width, height), _random_colour(rng, 0.4, 0.55))
    while x < width - 60:
        item_width = min(rng.randint(45, 90), width - x - 5)
        rng.choice((_draw_door, _draw_shelves, _draw_painting, _draw_painting))(
            draw, rng, x, x + item_width, height
        )
        x += item_width + rng.randint(10, 30)
    return paper


def _draw_door(
    draw: ImageDraw.ImageDraw, rng: random.Random, left: int, right: int, floor: int
) -> None:
    draw.rectangle((left, floor * 0.3, right, floor), _random_colour(rng, 0.7, 0.65), _WOOD, 3)
    draw.rectangle((left + 9, floor * 0.38, right - 9, floor * 0.58), (200, 228, 245), _WOOD, 2)
    draw.circle((right - 9, floor * 0.7), 3, (240, 200, 70))


def _draw_shelves(
    draw: ImageDraw.ImageDraw, rng: random.Random, left: int, right: int, floor: int
) -> None:
    rows = rng.randint(2, 5)
    draw.rectangle((left, floor - 24 * rows - 4, right, floor), _WOOD)
    for bottom in range(floor - 4, floor - 24 * rows, -24):
        for x in range(left + 4, right - 8, 7):
            draw.rectangle(
                (x, bottom - rng.randint(10, 19), x + 5, bottom), _random_colour(rng, 0.6, 0.9)
            )


def _draw_painting(
    draw: ImageDraw.ImageDraw, rng: random.Random, left: int, right: int, floor: int
) -> None:
    top, bottom = floor * rng.uniform(0.12, 0.3), floor * rng.uniform(0.58, 0.74)
    draw.rectangle((left, top, right, bottom), _random_colour(rng, 0.2, 1), _WOOD, 3)
    for _ in range(6):
        centre = rng.uniform(left + 15, right - 15), rng.uniform(top + 15, bottom - 15)
        shape = (centre, rng.uniform(5, 12)), rng.choice((3, 4, 5, 20)), rng.uniform(0, 90)
        draw.regular_polygon(*shape, fill=_random_colour(rng, 0.85, rng.uniform(0.4, 1)))
