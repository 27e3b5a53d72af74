"""The interfaces of memories and generators, with their input and output types."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, runtime_checkable

from numpy.typing import NDArray
from PIL.Image import Image

from memreel.common.errors import ContractError
from testbed.camera import Camera, Floats
from testbed.video.decode import Clip

#: Left, top, right and bottom, as fractions of the frame's width and height.
Box = tuple[float, float, float, float]
#: In a simulator's report: the pose from which each frame was really rendered.
TRUE_POSES = "true_poses"
#: In a generator's report: the prompt as the model that sees the references received it.
SENT_PROMPT = "sent_prompt"
MAX_TEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class Given:
    """What a given picture shows."""

    name: str
    #: Empty where the story does not say.
    look: str
    #: `character`, `prop` or `location`, where the story says.
    kind: str | None


@dataclass(frozen=True)
class Shot:
    """The shot about to be made. Indices count from 0, with any given pictures first."""

    index: int
    prompt: str
    duration: float = 5.0
    #: Set if this is a given picture rather than a shot of the story.
    given: Given | None = None
    #: Set where the story follows a camera.
    camera: Camera | None = field(default=None, compare=False)
    #: The names of the entities in the shot, if the story gives them to every method.
    cast: tuple[str, ...] | None = None
    #: It starts from the last frame of the clip before it.
    continues: bool = False


@dataclass(frozen=True)
class Reference:
    """A pointer into an earlier clip. The testbed checks it and cuts the pixels."""

    shot: int
    seconds: float
    box: Box | None = None
    score: float | None = None
    caption: str | None = None
    #: A picture that the memory derived from that moment, used instead of the frame.
    image: Image | None = field(default=None, compare=False)
    #: Parts of the frame to paint out, such as people who are not wanted in a view of a place.
    hide: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Selection(Sequence[Reference]):
    """A sequence of references, with text that is added to the shot's prompt."""

    references: Sequence[Reference] = ()
    text: str = ""

    @classmethod
    def of(cls, selected: Iterable[Reference]) -> "Selection":
        return selected if isinstance(selected, Selection) else cls(list(selected))

    def __getitem__(self, index: Any) -> Any:
        return self.references[index]

    def __len__(self) -> int:
        return len(self.references)


@dataclass(frozen=True)
class ReferenceImage:
    """A reference as a generator receives it."""

    image: Image
    caption: str | None = None
    #: In a camera story: the requested pose at the picture's timestamp.
    pose: Floats | None = field(default=None, compare=False)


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
    """Chooses references from the clips that it has observed. See also `MemoryHooks`."""

    def select(self, shot: Shot, budget: int) -> Sequence[Reference]:
        """Return at most `budget` references to earlier shots, best first, or a `Selection`."""

    def observe(self, shot: Shot, clip: Clip) -> None:
        """Observe a finished shot. A resumed run replays the saved shots in order."""


@runtime_checkable
class Generator(Protocol):
    """Makes one clip, and keeps no state between calls."""

    def generate(
        self, prompt: str, references: Sequence[ReferenceImage], seed: int
    ) -> Rendering: ...


class StreamingGenerator(ABC):
    """Remembers the story so far, as a model with a KV cache does."""

    @abstractmethod
    def start(self, seed: int) -> None:
        """Forget the last story. Called before shot 0 of every run, resume and retry."""

    @abstractmethod
    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        """Render the next shot. Shots come in order, one story at a time."""


class WorldModel(ABC):
    """Continues from a frame along a camera's poses. It keeps no state between calls."""

    @abstractmethod
    def generate(
        self,
        prompt: str,
        references: Sequence[ReferenceImage],
        seed: int,
        first_frame: Image,
        camera: Camera,
    ) -> Rendering:
        """Return a frame for each pose, beginning with `first_frame`."""


@runtime_checkable
class Footage(Protocol):
    """Stands in for a generator by handing back a clip that already exists."""

    def segment(self, index: int) -> Clip: ...


class Hooks:
    """Optional attributes of any memory, generator, judge or measure, with their defaults."""

    #: Settings that change no result, and so are not part of a run's identity.
    runtime_settings: Sequence[str] = ()
    #: It shares no state, so it may run on any thread, concurrently with others. Never inherited.
    overlaps: bool = False
    #: Returns JSON facts that change results, such as a model's revision.
    fingerprint: Callable[[], Mapping[str, Any]] | None = None


class MemoryHooks(Hooks):
    #: Its constructor takes a `plan` made from gold, and every table says so.
    privileged: bool = False
    #: It reads each shot's `camera`, so it plays only stories that have one.
    needs_camera: bool = False
    #: It adds text, or captions its references. Estimates then allow for loaded text encoders.
    adds_text: bool = False
    adds_captions: bool = False
    #: Returns JSON, which is saved with each shot and shown in the report.
    state: Callable[[], Any] | None = None
    #: Loads that JSON, so that a resume need not replay the saved shots.
    restore: Callable[[Any], object] | None = None
    #: Takes a capacity, forgets stills until at most that many are left, and returns those. With
    #: `capacity=` it is called before the first shot and after each.
    keep: Callable[[int], Iterable[Reference]] | None = None
    #: Called once the run is over.
    close: Callable[[], None] | None = None


class GeneratorHooks(Hooks):
    """Optional attributes of a generator, or of the keyframe or video model inside one."""

    #: Its results are no evidence about real models, and every table says so.
    is_simulator: bool = False
    #: It only waits for a server, and may be called by several runs at once.
    is_remote: bool = False
    #: All that the keyframe shows is in the clip too.
    keeps_keyframe: bool = False
    #: For a world model: it is text-only, and ignores the camera and the references.
    takes_words_alone: bool = False
    #: It plays existing footage, so its constructor takes the `story` and `out`.
    is_given_the_story: bool = False
    #: That footage is the runs under its `source` setting, and its constructor takes the `seed`.
    replays_runs: bool = False
    #: Like `generate`, with one more argument: the `first_frame` that the clip must start from.
    continue_from: Callable[[str, Sequence[ReferenceImage], int, Image], Rendering] | None = None
    #: Its `continue_from` has no use for references, so such a shot is given none.
    continues_without_references: bool = False
    #: Raises `MemreelError` if the text encoder would truncate this prompt.
    check_length: Callable[[str], None] | None = None
    #: For footage: returns what to save with a shot, as a rendering's `report` would be.
    report_on: Callable[[int], dict[str, Any]] | None = None


AnyHooks = TypeVar("AnyHooks", bound=Hooks)


def hooks_of(component: object, contract: type[AnyHooks]) -> AnyHooks:
    """Collect a class's or an instance's hooks. It need not derive from the contract."""
    hooks = contract()
    for name in dir(contract):
        if name[0] != "_" and hasattr(component, name):
            setattr(hooks, name, getattr(component, name))
    hooks.overlaps = (
        vars(component if isinstance(component, type) else type(component)).get("overlaps") is True
    )
    return hooks


def as_json(value: Any, what: str) -> Any:
    """Copy a value as it will read back from disk. Arrays and tensors become lists."""

    def to_list(item: Any) -> Any:
        if not hasattr(item, "tolist"):
            raise TypeError(f"it holds a {type(item).__name__}")
        return item.tolist()

    try:
        return json.loads(json.dumps(value, allow_nan=False, default=to_list))
    except (TypeError, ValueError) as error:
        raise ContractError(
            f"{what} is not JSON ({error}). Use plain lists and numbers."
        ) from error
