"""The stored form of a run: its manifest, and one record per finished shot."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from memreel.common.secrets import redact_settings
from testbed.contracts import Box
from testbed.disk.files import FORMAT
from testbed.identity import Identity

#: Stands for the revision of a model that was built without its weights.
RANDOM_WEIGHTS = "random weights"
#: Flags of a clip that was kept when part of its shot was lost.
RECOVERED, NO_KEYFRAME = "recovered without its record", "without its keyframe"
#: The flag of a shot that the generator would not make. A grey clip holds its place.
REFUSED = "refused"
#: The flag of a clip that was still black after every retry.
BLACK = "black"
#: Replaces `generate` in a record's timings where its clip came from the render cache.
REUSE = "reuse"
#: These become parts of paths.
_FolderName = Annotated[str, Field(pattern=r"^[^/\x00]*[^/\x00.][^/\x00]*$")]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class ReferenceRecord(_Stored):
    """A reference as it was handed to the generator."""

    #: Below 0 for a given picture. The last of those is -1.
    shot: int
    seconds: float
    box: Box | None = None
    score: float | None = None
    caption: str | None = None
    #: The memory made the picture itself, rather than having it cut from the clip.
    derived: bool = False
    hide: tuple[Box, ...] = Field(default=(), exclude_if=lambda boxes: not boxes)
    image: str


class ShotRecord(_Stored):
    """One line of `shots.jsonl`. Paths are relative to the run's folder."""

    format: int = FORMAT
    shot: int
    segment_id: str
    #: As the story has it.
    prompt: str
    #: What the memory added to it.
    text: str = Field(default="", exclude_if=lambda text: not text)
    #: The hash of the clip whose last frame this shot continues from.
    continues_from: str | None = Field(default=None, exclude_if=lambda digest: digest is None)
    seed: int
    #: How many black clips were rendered and discarded before this one.
    black_retries: int = Field(default=0, exclude_if=lambda count: not count)
    references: list[ReferenceRecord]
    #: References dropped because they repeated an earlier one.
    repeats_dropped: int = 0
    #: The hash of the first frame and the poses that a world model was given.
    camera_digest: str | None = Field(default=None, exclude_if=lambda digest: digest is None)
    clip: str
    keyframe: str | None = None
    duration: float
    frame_count: int
    size: tuple[int, int]
    #: The hash of every file above, by path.
    sha256: dict[str, str]
    #: Why the shot deserves a look, such as `black` or `frozen`.
    flags: list[str] = []
    #: What the generator said about its work.
    report: dict[str, Any] = {}
    memory_state: Any = None
    #: The hash of the code that saved that state. No other code is asked to restore it.
    memory_code: str | None = Field(default=None, exclude_if=lambda code: code is None)
    #: The size of the stills that a bounded memory keeps after this shot.
    held_bytes: int | None = Field(default=None, exclude_if=lambda size: size is None)
    device: str = "cpu"
    #: The host and process that made the shot.
    worker: str = ""
    #: Seconds spent on `select`, `generate`, `save` and `observe`.
    timings: dict[str, float] = {}
    #: Code or config changes that took effect at this shot.
    changes: list[str] = []

    @property
    def was_observed(self) -> bool:
        """False where the memory failed on its clip, which is saved all the same."""
        return "observe" in self.timings

    @property
    def is_refused(self) -> bool:
        # A replay takes over its source's report, and not its flags.
        return REFUSED in self.flags or (self.report.keys() == {REFUSED} and self.frame_count == 1)

    @property
    def files(self) -> list[str]:
        pictures = [self.keyframe, *(reference.image for reference in self.references)]
        return [self.clip, *filter(None, pictures)]

    @model_validator(mode="after")
    def _has_every_hash(self) -> Self:
        if set(self.files) != self.sha256.keys():
            raise ValueError("its files and its hashes differ")
        return self


class Change(_Stored):
    """A code or config change that took effect in the middle of a run."""

    shot: int
    what: str
    #: The memory at hand need not choose the references of the shots before.
    of_the_memory: bool = True


class BranchPoint(_Stored):
    """Where a branch leaves its parent. Its records before `shot` point to the parent's files."""

    shot: int
    #: How the references were changed, such as `none` or `without-0`.
    variant: _FolderName
    #: A hash of the parent's clips up to and including that shot.
    parent_clips: str
    #: The unchanged variant that was rendered beside it, or "" if the parent repeated there.
    control: str | None = None


class Declared(_Stored):
    """What a generator's components declare about themselves."""

    is_simulator: bool = False
    keeps_keyframe: bool = False
    #: The clips were another run's, so the references had no effect on them.
    is_open_loop: bool = False
    #: Each clip depends on the calls before it, so none can be made or used alone.
    is_streaming: bool = False
    #: A shot that continues another is given no references.
    continues_without_references: bool = Field(default=False, exclude_if=lambda value: not value)
    #: Its server gives another clip each time, whatever the seed.
    is_unrepeatable: bool = Field(default=False, exclude_if=lambda value: not value)


class Manifest(_Stored):
    format: int = FORMAT
    condition: _FolderName
    story: _FolderName
    seed: int
    memory: str
    budget: int
    #: How many stills the memory may keep. None is unbounded.
    capacity: int | None = Field(default=None, exclude_if=lambda stills: stills is None)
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
    #: By key of `identity`: the hashes that older runs have for the same files.
    aliases: dict[str, list[str]] = {}
    #: For the memory and the generator: hashes of code that gave the same results, latest last.
    code: dict[str, list[str]] = {}
    #: Runs with the same key would render equal clips from equal inputs.
    cache_key: str | None = None
    changes: list[Change] = []
    declared: Declared = Declared()
    #: `memreel share` made it, without clips or pictures.
    is_copy: bool = False
    #: The format that the run was begun in, if that is an older one.
    migrated_from: int | None = Field(default=None, exclude_if=lambda number: number is None)

    @field_validator("identity", "config", "models")
    @classmethod
    def _redact(cls, settings: dict[str, Any], field: ValidationInfo) -> Any:
        return redact_settings(settings, keep_variables=field.field_name == "config")

    @property
    def full_identity(self) -> Identity:
        return Identity(self.identity, frozenset(self.at_default), self.aliases)

    def shares_code(self, other: "Manifest", part: str) -> bool:
        return bool({*self.code.get(part, [""])} & {*other.code.get(part, [""])})

    @property
    def generator_title(self) -> str:
        served = (
            str(v) for k, v in self.identity.items() if re.fullmatch(r"generator\..*served", k)
        )
        models = ", ".join(dict.fromkeys(served))
        name = f"{self.generator} ({models})" if models else self.generator
        return generator_title(name, RANDOM_WEIGHTS in self.identity.values())


def generator_title(name: str, has_random_weights: bool) -> str:
    """Return a generator's name, as every table and page shows it."""
    return f"{name} ({RANDOM_WEIGHTS})" if has_random_weights else name
