"""From settings to jobs. The unit of work is one condition, story and seed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adapters.outside import locate, snake_case
from adapters.random_weights import PREFIX as RANDOM
from memreel.engine.assembly import is_component
from memreel.engine.config import Setting, one_of, whole_number
from memreel.engine.overrides import Override
from stories import Story, load_stories
from stories.errors import MemreelError
from stories.film import PROMPT_MODES
from stories.prompting import strip_looks
from stories.story import MAX_SHOTS
from testbed.files import json_digest
from testbed.records import generator_title

MAX_BUDGET = 1024
_MAX_NAME = 120
_MEMORY_PARTS = ("prompt_encoder", "text_frame_encoder", "frame_encoder", "locator", "reader")
_SCORING_SETTINGS = ("locator", "questions", "retry_unparsable", "measures", "measure")
_STORY_SETTINGS = ("stories", "cohort", "language", "prompt_mode", "strip_looks")
_WITH_RANDOM_WEIGHTS = {False: (), "generator": ("generator",), True: ("generator", "memory")}
# These have a folder level of their own, or change no result.
_NEVER_IN_NAMES = re.compile(
    r"seed|stories|cohort|shots|out|name|overwrite|retries|runs_per_job|sweep|judge.*|hydra.*"
    r"|(.*\.)?(device|index_device|offload|cache|cache_gib|timeout|url|key_env)|memory\.(_target_|target|python)|generator\.source"
)


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    condition: str
    memory: str
    generator: str
    story: Story

    def __str__(self) -> str:
        return f"{self.condition}/{self.story.id}/seed_{self.config['seed']}"

    @property
    def out(self) -> Path:
        return Path(str(self.config["out"])).expanduser()

    @property
    def folder(self) -> Path:
        return self.out / str(self)

    @property
    def budget(self) -> int:
        return 0 if self.memory == "none" else int(self.config["budget"])

    @property
    def plays_footage(self) -> bool:
        return hasattr(locate(self.config["generator"]["_target_"]), "segment")

    @property
    def generator_title(self) -> str:
        return generator_title(self.generator, bool(self.config["random_weights"]))

    @property
    def shots(self) -> int:
        return min(len(self.story.prompts), int(self.config["shots"] or MAX_SHOTS))


def plan(settings: Sequence[Setting]) -> list[Job]:
    """Each distinct run once, story by story, so that half a sweep is already paired."""
    jobs: dict[Path, Job] = {}
    for job in _jobs(settings):
        earlier = jobs.setdefault(job.folder, job)
        if _essentials(earlier) != _essentials(job):
            raise MemreelError(f"Two different jobs would both write {job.folder}. Run them apart.")
        if job.shots > earlier.shots:
            jobs[job.folder] = job
    # Swapping a generator's weights costs minutes, so its jobs stay together.
    generators = list(dict.fromkeys(json_digest(job.config["generator"]) for job in jobs.values()))
    stories = list(dict.fromkeys(job.story.id for job in jobs.values()))
    return sorted(
        jobs.values(),
        key=lambda job: (
            generators.index(json_digest(job.config["generator"])),
            stories.index(job.story.id),
            job.config["seed"],
        ),
    )


def _essentials(job: Job) -> object:
    return job.memory, job.budget, job.generator, job.story.text_hash


def _jobs(settings: Sequence[Setting]) -> Iterator[Job]:
    loaded: dict[str, list[Story]] = {}
    for setting in settings:
        config = setting.config
        memory, generator = component_name(setting, "memory"), component_name(setting, "generator")
        _check(config, memory)
        source = json_digest([config[key] for key in _STORY_SETTINGS])
        if source not in loaded:
            loaded[source] = _stories(config)
        _check_films(loaded[source], generator, config)
        condition = _condition(setting, memory)
        # Scoring's settings stay out of runs, except the name of the judge that suits them.
        config = {key: config[key] for key in config if key not in _SCORING_SETTINGS}
        config["judge"] = setting.chosen["judge"]
        groups = _WITH_RANDOM_WEIGHTS[config["random_weights"]]
        for story in loaded[source]:
            yield with_random_weights(Job(config, condition, memory, generator, story), groups)


def with_random_weights(job: Job, groups: Sequence[str]) -> Job:
    """Each model of ours under these settings is then built from its shape."""

    def without_weights(node: Any) -> Any:
        if not is_component(node):
            return node
        names = getattr(locate(node["_target_"]), "checkpoint_settings", ())
        return {
            key: RANDOM + str(value).removeprefix(RANDOM)
            if key in names and value
            else without_weights(value)
            for key, value in node.items()
        }

    return replace(job, config=job.config | {g: without_weights(job.config[g]) for g in groups})


def _check(config: dict[str, Any], memory: str) -> None:
    whole_number(config, "budget", 0 if memory == "none" else 1, MAX_BUDGET)
    whole_number(config, "seed", 0, 2**32 - 1)
    whole_number(config, "retries", 0, 100)
    if config["shots"] is not None:
        whole_number(config, "shots", 1, 10**9)
    whole_number(config, "runs_per_job", 1, 10**9)
    one_of(config, "random_weights", tuple(_WITH_RANDOM_WEIGHTS))
    one_of(config, "overwrite", (True, False))
    one_of(config, "strip_looks", (None, "returns", "changes", "all"))
    one_of(config, "language", (None, "zh", "en"))
    one_of(config, "prompt_mode", PROMPT_MODES)
    if not config["out"]:
        raise MemreelError("out= needs a folder, such as out=runs/default.")


def _check_films(stories: Sequence[Story], generator: str, config: dict[str, Any]) -> None:
    for story in stories:
        if story.is_film and generator != "film":
            raise MemreelError(
                f"{story.id} is a real film. Add generator=film generator.source=FILE."
            )
    if generator == "film" and len(stories) > 1 and Path(config["generator"]["source"]).is_file():
        raise MemreelError(f"{len(stories)} films need a folder as generator.source, not one file.")


def _stories(config: dict[str, Any]) -> list[Story]:
    named = config["stories"] if isinstance(config["stories"], list) else [config["stories"]]
    cohort = None if config["cohort"] is None else str(config["cohort"])
    stories = load_stories(
        map(str, named),
        cohort=cohort,
        language=config["language"],
        prompt_mode=config["prompt_mode"],
    )
    which = config["strip_looks"]
    return [strip_looks(story, which) for story in stories] if which else stories


def component_name(setting: Setting, group: str) -> str:
    option = setting.chosen[group]
    if option == "outside":
        name = snake_case(locate(setting.config[group]["_target_"]).__name__)
        return f"outside_{name}" if name == "none" else name
    if option in ("process", "vmem"):
        target = str(setting.config[group]["target"])
        name = target.rpartition(":")[2] if ".py:" in target else Path(target).stem
        return snake_case(name) if re.fullmatch(r"\w+", name) else option
    if option == "keyframe_first":
        return f"{setting.chosen['keyframe']}+{setting.chosen['video']}"
    return option


def check_name(name: str) -> None:
    if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*", name) or name in (
        "report",
        "_segments",
        "_branches",
    ):
        raise MemreelError(f"The name {name!r} cannot name a condition's folder. Choose another.")


def _condition(setting: Setting, memory: str) -> str:
    config = setting.config
    name = None if config["name"] is None else str(config["name"])
    if name is not None:
        check_name(name)
    parts = [name or (memory if memory == "none" else f"{memory}_b{config['budget']}")]
    for override in setting.overrides:
        if not _tells_apart(override, setting, memory):
            continue
        if override.key == "memory":
            parts += [memory] if name else []
        elif override.key == "budget":
            parts += [f"b{config['budget']}"] if name else []
        else:
            parts.append(_suffix(override))
    # Settings are sorted, so that their order on the command line does not matter.
    condition = "_".join([parts[0], *sorted(parts[1:], key=lambda part: (part != memory, part))])
    if len(condition.encode()) > _MAX_NAME:
        condition = f"{condition[: _MAX_NAME // 3]}_{json_digest(condition)[:8]}"
    return condition


def _tells_apart(override: Override, setting: Setting, memory: str) -> bool:
    group = override.key.partition(".")[0]
    if _NEVER_IN_NAMES.fullmatch(override.key) or (override.key == "budget" and memory == "none"):
        return False
    if group in _MEMORY_PARTS and group not in setting.config["memory"]:
        return False
    if override.key == "memory.without" and setting.config["memory"].get("without") is None:
        return False
    on_the_memory = override.key.startswith("memory.") or override.key == "strip_looks"
    if override.key == "strip_looks" and setting.config["strip_looks"] is None:
        return False
    return override.swept or (on_the_memory and setting.config["name"] is None)


def _suffix(override: Override) -> str:
    text = override.text.lower() if override.text in ("True", "False") else override.text
    readable = re.sub(r"[^\w.+-]+", "-", text.rstrip("/").rpartition("/")[2]).strip("-")
    if readable != text:
        readable += f"-{json_digest(text)[:4]}"
    return f"{override.key.removeprefix('memory.')}-{readable}"
