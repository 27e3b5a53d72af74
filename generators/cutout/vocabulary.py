"""The painter's words, and the colours that they stand for."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

Rgb = tuple[int, int, int]

# No palette colour is as dark as ink or as light as paper, so only those two outline a figure.
INK: Rgb = (24, 20, 26)
PAPER: Rgb = (255, 255, 255)
PALETTE: dict[str, Rgb] = {
    "red": (214, 48, 49),
    "orange": (242, 134, 38),
    "yellow": (244, 205, 52),
    "green": (62, 160, 68),
    "teal": (32, 178, 174),
    "blue": (48, 98, 214),
    "purple": (138, 72, 190),
    "pink": (245, 140, 184),
    "brown": (136, 88, 50),
    "black": (66, 66, 74),
    "grey": (150, 153, 160),
    "white": (226, 223, 214),
}
SKINS: dict[str, Rgb] = {"light": (246, 208, 176), "tan": (214, 160, 112), "dark": (160, 108, 72)}


@cache
def _tables() -> dict[str, Any]:
    text = Path(__file__).with_name("vocabulary.yaml").read_text("utf-8")
    tables: dict[str, Any] = yaml.safe_load(text)
    return tables


@cache
def meanings(table: str) -> dict[str, str]:
    """Return each word of a table, with what it stands for."""
    return {
        word: words.split()[0] if table == "things" else meaning
        for meaning, words in _tables()[table].items()
        for word in words.split()
    }


@cache
def glyphs() -> dict[str, str]:
    """Return each thing's character in the OpenMoji font, by shape."""
    return {words.split()[0]: glyph for glyph, words in _tables()["things"].items()}


def stand_ins() -> list[str]:
    shapes: list[str] = _tables()["stand_ins"].split()
    return shapes
