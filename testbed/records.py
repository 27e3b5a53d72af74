"""The stored form of a run: its manifest, and one record per finished shot."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from testbed.contracts import Box
from testbed.files import FORMAT

#: Stands for the revision of a model that was built without its weights.
RANDOM_WEIGHTS = "random weights"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class ReferenceRecord(_Stored):
    """A reference as it was handed to the generator."""

    shot: int
    seconds: float
    box: Box | None = None
    score: float | None = None
    caption: str | None = None
    #: The memory made the picture itself, rather than having it cut from the clip.
    derived: bool = False
    image: str


class ShotRecord(_Stored):
    """One line of `shots.jsonl`. Paths are relative to the run's folder."""

    format: int = FORMAT
    shot: int
    segment_id: str
    prompt: str
    seed: int
    references: list[ReferenceRecord]
    #: References dropped because they repeated an earlier one.
    repeats_dropped: int = 0
    clip: str
    keyframe: str | None = None
    duration: float
    frame_count: int
    size: tuple[int, int]
    #: The digest of every file above, by path.
    sha256: dict[str, str]
    #: `black` or `frozen`: finite pixels that still deserve a look.
    flags: list[str] = []
    #: What the generator said about its work.
    report: dict[str, Any] = {}
    memory_state: Any = None
    device: str = "cpu"
    #: The host and process that made the shot.
    worker: str = ""
    #: Seconds spent on `select`, `generate`, `save` and `observe`.
    timings: dict[str, float] = {}


class BranchPoint(_Stored):
    """Where a branch leaves its parent. Its records before `shot` point to the parent's files."""

    shot: int
    #: How the references were changed, such as `none` or `without-0`.
    variant: str
    #: A digest of the parent's clips up to and including that shot.
    parent_clips: str


class Manifest(_Stored):
    format: int = FORMAT
    condition: str
    story: str
    seed: int
    memory: str
    budget: int
    #: The memory was handed a plan made from gold.
    privileged: bool = False
    #: The clips were made elsewhere, by a whole system with its own generator.
    imported: bool = False
    generator: str
    story_hash: str
    #: The run is finished once it has this many shots.
    shots_planned: int
    #: Everything that changes the results, by dotted name.
    identity: dict[str, Any]
    config: dict[str, Any] = {}
    #: Ids and revisions, by the setting that names each model.
    models: dict[str, Any] = {}
    libraries: dict[str, str] = {}
    device: str = "cpu"
    branch: BranchPoint | None = None
    #: The keys of `identity` whose settings were at their default.
    at_default: list[str] = []

    @property
    def generator_title(self) -> str:
        return generator_title(self.generator, RANDOM_WEIGHTS in self.identity.values())


def generator_title(name: str, has_random_weights: bool) -> str:
    """A generator's name, as every table and page shows it."""
    return f"{name} ({RANDOM_WEIGHTS})" if has_random_weights else name
