"""Everything foreign: encoders, model servers, other people's processes and run folders."""

from adapters.encoders import FrameEncoder, PromptEncoder, TextFrameEncoder

__all__ = ["FrameEncoder", "PromptEncoder", "TextFrameEncoder"]
