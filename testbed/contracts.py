"""What a memory and a generator are given, and what they return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray
from PIL.Image import Image

from stories.errors import MemreelError
from testbed.video import Clip

#: Left, top, right and bottom, as fractions of the frame's width and height.
Box = tuple[float, float, float, float]


class ContractError(MemreelError):
    """A memory or generator broke its contract. Trying again would not help."""


@dataclass(frozen=True)
class Shot:
    """The shot about to be made. Indices count from 0."""

    index: int
    prompt: str
    duration: float = 5.0


@dataclass(frozen=True)
class Reference:
    """A pointer into an earlier clip. The testbed checks it and cuts the pixels."""

    shot: int
    seconds: float
    box: Box | None = None
    score: float | None = None
    caption: str | None = None
    #: A picture that the memory made from that moment, handed over instead of the cut.
    image: Image | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ReferenceImage:
    """A reference as a generator receives it."""

    image: Image
    caption: str | None = None


@dataclass(frozen=True)
class Rendering:
    """A generated clip: RGB frames of shape (time, height, width, 3), uint8 or floats in 0..1."""

    frames: NDArray[Any]
    fps: float
    keyframe: Image | None = None
    #: JSON that is saved with the shot. No memory sees it.
    report: Mapping[str, Any] = field(default_factory=dict)


@runtime_checkable
class Memory(Protocol):
    """Chooses references from the clips that it has observed."""

    def select(self, shot: Shot, budget: int) -> Sequence[Reference]:
        """Return at most `budget` references to earlier shots, best first."""

    def observe(self, shot: Shot, clip: Clip) -> None:
        """Take note of a finished shot. A resumed run replays these calls in order."""


@runtime_checkable
class StatefulMemory(Memory, Protocol):
    """A memory whose JSON state is saved with each shot, and restored instead of a replay."""

    def state(self) -> Any: ...

    def restore(self, state: Any) -> None: ...


@runtime_checkable
class Generator(Protocol):
    """Makes one clip, and keeps no state between calls."""

    def generate(
        self, prompt: str, references: Sequence[ReferenceImage], seed: int
    ) -> Rendering: ...


@runtime_checkable
class Footage(Protocol):
    """Stands in for a generator by handing back a clip that already exists."""

    def segment(self, index: int) -> Clip: ...
