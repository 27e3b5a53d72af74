"""The contracts that memories and generators meet, and the runs that the loop saves."""

from memreel.common.errors import MemreelError, RefusedError
from stories.names import name_key, names_in, normalized
from testbed.camera import Camera
from testbed.contracts import (
    Generator,
    Memory,
    Reference,
    ReferenceImage,
    Rendering,
    Selection,
    Shot,
    StreamingGenerator,
    WorldModel,
)
from testbed.store.find import find_runs
from testbed.store.run import Run
from testbed.video.decode import Clip

__all__ = [
    "Camera",
    "Clip",
    "Generator",
    "Memory",
    "MemreelError",
    "Reference",
    "ReferenceImage",
    "RefusedError",
    "Rendering",
    "Run",
    "Selection",
    "Shot",
    "StreamingGenerator",
    "WorldModel",
    "find_runs",
    "name_key",
    "names_in",
    "normalized",
]
