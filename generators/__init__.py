"""Keyframe models, video models, and the generators made of them."""

from generators.cutout.exact import ExactJudge
from generators.cutout.painter import CutoutPainter
from generators.film import Film
from generators.flux import FluxKlein
from generators.h3 import H3FromKeyframe, H3FromReferences
from generators.keyframe_first import Keyframe, KeyframeFirst
from generators.pan import Pan
from generators.replay import Replay
from generators.room.model import Room
from generators.servers.comfy import ComfyGenerator, ComfyPainter, ComfyVideo
from generators.servers.images import ServedPainter
from generators.servers.videos import ServedVideo
from generators.text_only_i2v import TextOnlyI2V
from generators.vace import WanVace
from generators.wan import WanImageToVideo
from generators.whole_pipelines import ImagePipeline

__all__ = [
    "ComfyGenerator",
    "ComfyPainter",
    "ComfyVideo",
    "CutoutPainter",
    "ExactJudge",
    "Film",
    "FluxKlein",
    "H3FromKeyframe",
    "H3FromReferences",
    "ImagePipeline",
    "Keyframe",
    "KeyframeFirst",
    "Pan",
    "Replay",
    "Room",
    "ServedPainter",
    "ServedVideo",
    "TextOnlyI2V",
    "WanImageToVideo",
    "WanVace",
]
