"""Keyframe models, video models, and the generators made of them."""

from generators.cutout.exact import ExactJudge
from generators.cutout.painter import CutoutPainter
from generators.film import Film
from generators.flux import FluxKlein
from generators.keyframe_first import Keyframe, KeyframeFirst
from generators.pan import Pan
from generators.replay import Replay
from generators.vace import WanVace
from generators.wan import WanImageToVideo

__all__ = [
    "CutoutPainter",
    "ExactJudge",
    "Film",
    "FluxKlein",
    "Keyframe",
    "KeyframeFirst",
    "Pan",
    "Replay",
    "WanImageToVideo",
    "WanVace",
]
