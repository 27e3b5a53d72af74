"""Everything foreign: encoders, model servers, other people's processes and run folders."""

from adapters.encoders import FrameEncoder, PromptEncoder, TextFrameEncoder
from adapters.process import ProcessGenerator, ProcessMemory, StreamingProcessGenerator
from adapters.vmem_hooks import VmemMemory

__all__ = [
    "FrameEncoder",
    "ProcessGenerator",
    "ProcessMemory",
    "PromptEncoder",
    "StreamingProcessGenerator",
    "TextFrameEncoder",
    "VmemMemory",
]
