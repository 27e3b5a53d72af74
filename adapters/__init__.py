"""Everything foreign: encoders, model servers, other people's processes and run folders."""

from adapters.foreign.vmem import VmemMemory
from adapters.models.encoders import FrameEncoder, PromptEncoder, TextFrameEncoder
from adapters.models.entailment import Entailer
from adapters.process.proxies import (
    ProcessGenerator,
    ProcessMemory,
    ProcessWorldModel,
    StreamingProcessGenerator,
)

__all__ = [
    "Entailer",
    "FrameEncoder",
    "ProcessGenerator",
    "ProcessMemory",
    "ProcessWorldModel",
    "PromptEncoder",
    "StreamingProcessGenerator",
    "TextFrameEncoder",
    "VmemMemory",
]
