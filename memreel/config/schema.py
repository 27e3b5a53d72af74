"""Validates the settings. `conf/config.yaml` and `scoring.yaml` explain them."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
)

from adapters.hub.random_weights import PREFIX as RANDOM
from adapters.plugins.loader import locate
from memreel.common.errors import MemreelError
from memreel.config.build import is_component
from memreel.config.compose import SweepPoint
from memreel.config.names import component_name

MAX_BUDGET = 1024
_SCORING_KEYS = ("locator", "questions", "retry_unparsable", "measures", "measure", "cast_reader")
#: A class under `_target_`, with the arguments that only it knows.
ComponentConfig = dict[str, Any]


_Count = Annotated[StrictInt, Field(ge=1, le=10**9)]
#: `generator` concerns a rollout alone.
_RandomWeights = Literal[False, "generator", True]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, settings: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            mistake = error.errors()[0]
            key, reason = mistake["loc"][0], mistake["msg"].replace("Input", "it", 1)
            reason = reason.replace("a valid boolean", "true or false")
            raise MemreelError(f"{key}={mistake['input']} is not valid: {reason}.") from error


class StoryConfig(_Settings):
    """The settings that choose the stories."""

    stories: str | list[str]
    cohort: str | None
    first: _Count | None
    language: Literal["zh", "en"] | None
    prompt_mode: Literal["name_anchored", "description_provided", "description_only"]
    strip_looks: Literal["returns", "changes", "all"] | None
    pictures: str | bool | None = None
    out: Annotated[str, Field(min_length=1)]


class RunConfig(StoryConfig):
    """The settings of a run. Its other fields are the groups that its components refer to."""

    model_config = ConfigDict(extra="allow")

    memory: ComponentConfig
    generator: ComponentConfig
    #: The name of the judge that suits the run.
    judge: str
    budget: Annotated[StrictInt, Field(ge=0, le=MAX_BUDGET)]
    capacity: _Count | None
    seed: Annotated[StrictInt, Field(ge=0, lt=2**32)]
    shots: _Count | None
    cuts: Literal["story", "all"]
    like: str | None
    retries: Annotated[StrictInt, Field(ge=0, le=100)]
    concurrency: Annotated[StrictInt, Field(ge=1, le=256)]
    max_renders: Annotated[StrictInt, Field(ge=0)] | None
    runs_per_job: _Count
    random_weights: _RandomWeights
    overwrite: StrictBool
    adopt: StrictBool
    reuse: StrictBool
    overlap: StrictBool
    film: StrictBool
    device: str

    @classmethod
    def of(cls, point: SweepPoint) -> Self:
        """Leave out scoring's settings, except the name of the judge that suits the run."""
        settings = {key: value for key, value in point.config.items() if key not in _SCORING_KEYS}
        config = cls.parse(settings | {"judge": point.chosen["judge"]})
        if config.budget == 0 and component_name(point, "memory") != "none":
            raise MemreelError("budget=0 leaves a memory nothing to do. Use memory=none.")
        return config

    def part(self, name: str) -> ComponentConfig:
        return {"memory": self.memory, "generator": self.generator}[name]


def without_weights(node: Any) -> Any:
    """Give each built-in model in a component's config random weights."""
    if not is_component(node):
        return node
    names = getattr(locate(node["_target_"]), "checkpoint_settings", ())
    return {
        key: RANDOM + str(value).removeprefix(RANDOM)
        if key in names and value
        else without_weights(value)
        for key, value in node.items()
    }


def _as_list(value: object) -> object:
    return value if isinstance(value, list | None) else [value]


class ScoringConfig(_Settings):
    """The settings of scoring. Its other fields are encoders that a measure may ask for."""

    model_config = ConfigDict(extra="allow")

    judge: ComponentConfig
    judge_name: str
    questions: Literal["strict", "paper"] | None
    retry_unparsable: StrictBool
    #: Names from `measure`, or classes.
    measures: Annotated[list[str] | None, BeforeValidator(_as_list)]
    measure: dict[str, ComponentConfig]
    cast_reader: ComponentConfig
    runs_per_job: _Count
    random_weights: _RandomWeights
    device: str

    @classmethod
    def of(cls, point: SweepPoint) -> Self:
        config = cls.parse(point.config | {"judge_name": component_name(point, "judge")})
        if config.random_weights is not True:
            return config
        judge = without_weights(config.judge)
        # A measure that asks the judge gets the same one.
        measure = {
            n: m | {"judge": judge} if "judge" in m else m for n, m in config.measure.items()
        }
        return config.model_copy(update={"judge": judge, "measure": measure})
