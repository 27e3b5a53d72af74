"""The settings of a run, checked. `conf/config.yaml` has their defaults and meanings."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from stories.errors import MemreelError
from stories.readers.film import PROMPT_MODES

MAX_BUDGET = 1024
#: A class under `_target_`, with the arguments that only it knows.
PartConfig = dict[str, Any]


def whole_number(key: object, value: object, minimum: int, maximum: int = 10**9) -> int:
    if type(value) is not int or not minimum <= value <= maximum:
        raise MemreelError(f"{key}={value} must be a whole number from {minimum} to {maximum:,}.")
    return value


def one_of(key: object, value: Any, allowed: Sequence[Any]) -> Any:
    if value not in allowed:
        names = (str(option).lower().replace("none", "null") for option in allowed)
        raise MemreelError(f"{key}={value} is unknown. Use {', '.join(names)}.")
    return value


def _between(minimum: int, maximum: int = 10**9) -> BeforeValidator:
    def check(value: object, field: ValidationInfo) -> int:
        return whole_number(field.field_name, value, minimum, maximum)

    return BeforeValidator(check)


def _among(*allowed: object) -> BeforeValidator:
    def check(value: object, field: ValidationInfo) -> object:
        return one_of(field.field_name, value, allowed)

    return BeforeValidator(check)


_Switch = Annotated[bool, _among(True, False)]


class StoryConfig(BaseModel):
    """The settings that choose the stories."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    stories: str | list[str]
    cohort: str | None
    first: Annotated[int, _between(1)] | None
    language: Annotated[str | None, _among(None, "zh", "en")]
    prompt_mode: Annotated[str, _among(*PROMPT_MODES)]
    strip_looks: Annotated[
        Literal["returns", "changes", "all"] | None, _among(None, "returns", "changes", "all")
    ]
    pictures: str | bool | None = None
    out: str


class RunConfig(StoryConfig):
    """Its other fields are the groups that a memory or a generator refers to."""

    model_config = ConfigDict(extra="allow")

    memory: PartConfig
    generator: PartConfig
    #: The name of the judge that suits the run.
    judge: str
    budget: Annotated[int, _between(0, MAX_BUDGET)]
    capacity: Annotated[int, _between(1)] | None
    seed: Annotated[int, _between(0, 2**32 - 1)]
    shots: Annotated[int, _between(1)] | None
    retries: Annotated[int, _between(0, 100)]
    concurrency: Annotated[int, _between(1, 256)]
    runs_per_job: Annotated[int, _between(1)]
    random_weights: Annotated[bool | str, _among(False, "generator", True)]
    overwrite: _Switch
    adopt: _Switch
    reuse: _Switch
    overlap: _Switch
    film: _Switch
    device: str

    def part(self, name: str) -> PartConfig:
        return {"memory": self.memory, "generator": self.generator}[name]
