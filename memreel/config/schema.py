"""The settings, checked. `conf/config.yaml` and `scoring.yaml` have their defaults and meanings."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from adapters.hub.random_weights import PREFIX as RANDOM
from adapters.plugins.loading import locate
from memreel.common.errors import MemreelError
from memreel.common.user_files import validated
from memreel.config.build import is_component
from memreel.config.compose import SweepPoint
from memreel.config.names import component_name
from stories.readers.film import PROMPT_MODES

MAX_BUDGET = 1024
_OF_SCORING = ("locator", "questions", "retry_unparsable", "measures", "measure")
#: A class under `_target_`, with the arguments that only it knows.
ComponentConfig = dict[str, Any]


def _whole_number(key: object, value: object, minimum: int, maximum: int = 10**9) -> int:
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
        return _whole_number(field.field_name, value, minimum, maximum)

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
    """The settings of a run. Its other fields are the groups that its parts refer to."""

    model_config = ConfigDict(extra="allow")

    memory: ComponentConfig
    generator: ComponentConfig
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

    @classmethod
    def of(cls, point: SweepPoint) -> Self:
        """Leave out scoring's settings, except the name of the judge that suits the run."""
        settings = {key: value for key, value in point.config.items() if key not in _OF_SCORING}
        if component_name(point, "memory") != "none":
            _whole_number("budget", settings["budget"], 1, MAX_BUDGET)
        if not settings["out"]:
            raise MemreelError("out= needs a folder, such as out=runs/default.")
        return validated(cls, settings | {"judge": point.chosen["judge"]}, "The settings")

    def part(self, name: str) -> ComponentConfig:
        return {"memory": self.memory, "generator": self.generator}[name]


def without_weights(node: Any) -> Any:
    """Have each model of ours in a part's config built from its shape."""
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


class ScoringConfig(BaseModel):
    """The settings of scoring. Its other fields are encoders that a measure may ask for."""

    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    judge: ComponentConfig
    judge_name: str
    questions: Annotated[Literal["strict", "paper"] | None, _among(None, "strict", "paper")]
    retry_unparsable: _Switch
    #: Names from `measure`, or classes.
    measures: Annotated[list[str] | None, BeforeValidator(_as_list)]
    measure: dict[str, ComponentConfig]
    runs_per_job: Annotated[int, _between(1)]
    #: `generator` concerns a rollout alone.
    random_weights: Annotated[bool | str, _among(False, "generator", True)]
    device: str

    @classmethod
    def of(cls, point: SweepPoint) -> Self:
        settings = point.config | {"judge_name": component_name(point, "judge")}
        config = validated(cls, settings, "The settings")
        if config.random_weights is not True:
            return config
        judge = without_weights(config.judge)
        # A measure that asks the judge gets the same one.
        measure = {
            n: m | {"judge": judge} if "judge" in m else m for n, m in config.measure.items()
        }
        return config.model_copy(update={"judge": judge, "measure": measure})
