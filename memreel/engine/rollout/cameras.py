"""Which generators and memories go with stories that follow a camera."""

from collections.abc import Sequence
from dataclasses import replace

from adapters.plugins.loading import locate
from memreel.engine.config.composing import SweepPoint
from memreel.engine.config.run_config import PartConfig, RunConfig
from stories import Story
from stories.errors import MemreelError
from testbed.contracts import GeneratorHooks, MemoryHooks, WorldModel, hooks_of

_TWO_STAGES, _WORDS_ALONE = "generators.KeyframeFirst", "generators.WordsAlone"
_REMEDY = "Use stack=room, or a memreel.WorldModel of your own."


def _is_world_model(generator: PartConfig) -> bool:
    kind = locate(generator["_target_"])
    return isinstance(kind, type) and issubclass(kind, WorldModel)


def takes_words_alone(generator: PartConfig) -> bool:
    return hooks_of(locate(generator["_target_"]), GeneratorHooks).takes_words_alone


def follows_camera(generator: PartConfig) -> bool:
    return _is_world_model(generator) and not takes_words_alone(generator)


def with_fitting_stories(point: SweepPoint) -> SweepPoint:
    """Give a world model's check or trial a story that follows a camera."""
    if not _is_world_model(point.config["generator"]):
        return point
    return replace(point, config=point.config | {"stories": "loops", "first": 1})


def fitted_to(
    stories: Sequence[Story], config: RunConfig, memory: str, generator: str
) -> RunConfig:
    """Refuse what cannot play these stories. From a first frame, a video model plays alone."""
    plain = next((story.id for story in stories if not story.route), None)
    moving = next((story.id for story in stories if story.route), None)
    if plain and moving:
        raise MemreelError(f"{moving} follows a camera and {plain} does not. Play them apart.")
    if plain and _is_world_model(config.generator):
        raise MemreelError(f"{generator} needs a camera, and {plain} has none. Try stories=loops.")
    if plain and hooks_of(locate(config.memory["_target_"]), MemoryHooks).needs_camera:
        raise MemreelError(f"memory={memory} needs a camera, and {plain} has none. Try stack=room.")
    if plain:
        return config
    if config.generator["_target_"] == _TWO_STAGES:
        alone = {"_target_": _WORDS_ALONE, "video": config.generator["video"]}
        config = config.model_copy(update={"generator": alone})
    if not _is_world_model(config.generator):
        raise MemreelError(f"{moving} follows a camera, which {generator} cannot. {_REMEDY}")
    if takes_words_alone(config.generator) and memory != "none":
        raise MemreelError(
            f"A video model plays {moving} from its first frame and words alone, so "
            f"memory={memory} would change nothing. {_REMEDY}"
        )
    return config


def as_it_was_named(generator: PartConfig) -> PartConfig:
    """Undo `fitted_to`, for a command that takes a run's settings. The video has its own group."""
    is_fitted = generator.get("_target_") == _WORDS_ALONE
    return {"_target_": _TWO_STAGES} if is_fitted else generator
