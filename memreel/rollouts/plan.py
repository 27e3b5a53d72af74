"""Turns a sweep's configs into jobs. A job is one condition, story and seed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from adapters.plugins.loader import locate
from generators.replay import replayed_run
from memories.history.eviction import KNOWS_RETURNS
from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from memreel.common.log import warn
from memreel.config.build import Builder, classes_in, nodes_in
from memreel.config.compose import SweepPoint
from memreel.config.names import component_name, condition_name, join_name, suffix_of
from memreel.config.schema import ComponentConfig, RunConfig, StoryConfig, without_weights
from memreel.rollouts.kept_settings import KeptSettings
from stories import Story, load_stories
from stories.last_seen import casts_by_shot, last_seen_plan
from stories.readers.given_pictures import with_pictures_from
from stories.readers.load import bundled_files, in_cohort, shuffled
from stories.readers.memobench import as_single_shot
from stories.skeletons.prompts import strip_looks
from stories.story import MAX_SHOTS
from testbed import Run, find_runs
from testbed.contracts import GeneratorHooks, MemoryHooks, StreamingGenerator, WorldModel, hooks_of
from testbed.identity import Identity
from testbed.migration import reword_as_stored
from testbed.store.find import existing_runs, migrated_runs
from testbed.store.records import Declared, generator_title
from testbed.store.resume import contents
from testbed.store.run import MANIFEST
from testbed.video.photos import photo_files, read_photo

_TWO_STAGES, _TEXT_ONLY = "generators.KeyframeFirst", "generators.WordsAlone"
_CAMERA_REMEDY = "Use stack=room, or a memreel.WorldModel of your own."
_WITH_RANDOM_WEIGHTS: dict[bool | str, tuple[str, ...]] = {
    False: (),
    "generator": ("generator",),
    True: ("generator", "memory"),
}


@dataclass(frozen=True)
class Job:
    config: RunConfig
    condition: str
    memory: str
    generator: str
    story: Story

    def __str__(self) -> str:
        return f"{self.condition}/{self.story.id}/seed_{self.config.seed}"

    @cached_property
    def out(self) -> Path:
        return user_path(self.config.out)

    @cached_property
    def folder(self) -> Path:
        return self.out / str(self)

    @property
    def is_new(self) -> bool:
        return not contents(self.folder)

    @property
    def budget(self) -> int:
        return 0 if self.memory == "none" else self.config.budget

    @property
    def capacity(self) -> int | None:
        return None if self.memory == "none" else self.config.capacity

    def arguments_of(self, part: str) -> dict[str, Any]:
        """Return what its memory or generator is handed beyond its settings."""
        if part == "memory":
            return gold_plan(self.config.memory, self.memory, self.story)
        # Only real footage may know which story it is playing.
        footage = {"story": self.story, "out": self.out} if self.plays_footage else {}
        return footage | ({"seed": self.config.seed} if self.replays else {})

    def identity_of(self, part: str) -> Identity:
        builder = Builder(inspecting=True, plug_ins="fingerprinted")
        builder.build(part, self.config.part(part), **self.arguments_of(part))
        return builder.full_identity()

    @property
    def plays_footage(self) -> bool:
        return _plays_footage(self.config)

    @property
    def is_streaming(self) -> bool:
        kind = locate(self.config.generator["_target_"])
        return isinstance(kind, type) and issubclass(kind, StreamingGenerator)

    @property
    def is_remote(self) -> bool:
        return any(hooks_of(k, GeneratorHooks).is_remote for k in classes_in(self.config.generator))

    @property
    def replays(self) -> bool:
        return hooks_of(locate(self.config.generator["_target_"]), GeneratorHooks).replays_runs

    @cached_property
    def replayed(self) -> Run | None:
        if not self.replays:
            return None
        return replayed_run(str(self.config.generator["source"]), self.story, self.config.seed)

    @property
    def plays_continuations(self) -> bool:
        if self.replayed:
            return bool(self.replayed.story.continued)
        hooks = hooks_of(locate(self.config.generator["_target_"]), GeneratorHooks)
        return self.config.cuts == "story" and bool(hooks.continue_from or self.plays_footage)

    @property
    def declared(self) -> Declared:
        if self.replayed:
            return self.replayed.manifest.declared.model_copy(update={"is_open_loop": True})
        parts = [hooks_of(kind, GeneratorHooks) for kind in classes_in(self.config.generator)]
        return Declared(
            is_simulator=any(part.is_simulator for part in parts),
            keeps_keyframe=any(part.keeps_keyframe for part in parts),
            is_streaming=self.is_streaming,
            continues_without_references=bool(self.story.continued)
            and parts[0].continues_without_references,
        )

    @property
    def generator_title(self) -> str:
        return generator_title(self.generator, bool(self.config.random_weights))

    @property
    def shots(self) -> int:
        available = len(self.replayed.records if self.replayed else self.story.prompts)
        return min(available, self.config.shots or MAX_SHOTS)


def plan(points: Sequence[SweepPoint]) -> list[Job]:
    """List each distinct run once, story by story, so that half a sweep is already paired."""
    jobs: dict[tuple[str, str], Job] = {}
    for job in _with_kept_settings(_disambiguate(list(_expand_stories(points)))):
        earlier = jobs.setdefault(_folder_key(job), job)
        if earlier is job:
            continue
        if _differ(earlier, job):
            raise MemreelError(f"Two different jobs would both write {job.folder}. Run them apart.")
        if job.shots > earlier.shots:
            jobs[_folder_key(job)] = job
    # Swapping a generator's weights costs minutes, so its jobs stay together.
    generators = list(dict.fromkeys(repr(job.config.generator) for job in jobs.values()))
    stories = list(dict.fromkeys(job.story.id for job in jobs.values()))
    return sorted(
        jobs.values(),
        key=lambda job: (
            generators.index(repr(job.config.generator)),
            stories.index(job.story.id),
            job.config.seed,
        ),
    )


def warn_of_unpairable(jobs: Sequence[Job]) -> None:
    """Warn of conditions that could be paired with none of those under `out` already."""
    planned: dict[tuple[Path, str], list[Job]] = defaultdict(list)
    for job in jobs:
        planned[job.out, job.condition].append(job)
    for (out, condition), new_jobs in planned.items():
        others = defaultdict(list)
        for run in existing_runs(out):
            if (out, run.manifest.condition) not in planned:
                others[run.manifest.condition].append(run)
        with suppress(MemreelError):
            causes = {name: next(_obstacles(new_jobs, runs), None) for name, runs in others.items()}
            if causes and all(causes.values()):
                name = "none" if "none" in causes else next(iter(causes))
                warn(
                    f"{condition} cannot be paired with any condition under {out}: "
                    f"{name} has {causes[name]}. If that is not meant, add like={out / name}."
                )


def _obstacles(jobs: Sequence[Job], runs: Sequence[Run]) -> Iterator[str]:
    cells = {(run.manifest.story, run.manifest.seed): run for run in runs}
    job = next((job for job in jobs if (job.story.id, job.config.seed) in cells), None)
    if job is None:
        shares_a_story = {story for story, _ in cells} & {job.story.id for job in jobs}
        yield "other seeds" if shares_a_story else "other stories"
        return
    run = cells[job.story.id, job.config.seed]
    if run.manifest.story_hash != job.story.text_hash:
        yield "other prompts"
    if run.story.continued != job.story.continued and not run.manifest.imported:
        yield "other cuts"
    if not run.manifest.imported:
        stored = run.manifest.full_identity
        for key, before, after in job.identity_of("generator").differences(stored, "generator."):
            yield f"{key}={before}, not {after}"


def _folder_key(job: Job) -> tuple[str, str]:
    """Return a key for the job's folder, which is quicker to make than its path."""
    return os.path.normpath(job.config.out), str(job)


def _differ(first: Job, second: Job) -> bool:
    def basics(job: Job) -> tuple[object, ...]:
        story = job.story.text_hash, job.story.given, job.config.cuts
        return job.memory, job.budget, job.capacity, story

    if basics(first) != basics(second):
        return True
    # Two servers may give one name to different weights, and planning renders nothing.
    if first.is_remote and _addresses(first) != _addresses(second):
        return True
    for part in ("memory", "generator"):
        if first.config.part(part) != second.config.part(part):
            first_identity, second_identity = (job.identity_of(part) for job in (first, second))
            if first_identity.differences(second_identity):
                return True
    return False


def _addresses(job: Job) -> list[object]:
    return [node.get("url") for node in nodes_in(job.config.generator)]


def _disambiguate(planned: Sequence[tuple[Job, SweepPoint]]) -> Iterator[tuple[Job, SweepPoint]]:
    """Add what was swept to the names of different jobs that would share a folder."""
    sharing: dict[tuple[str, str], list[tuple[Job, SweepPoint]]] = defaultdict(list)
    for job, point in planned:
        sharing[_folder_key(job)].append((job, point))
    for group in sharing.values():
        is_one_run = not any(_differ(group[0][0], job) for job, _ in group[1:])
        common = set.intersection(*(set(point.overrides) for _, point in group))
        for job, point in group:
            swept = sorted(suffix_of(o) for o in point.overrides if o not in common)
            condition = job.condition if is_one_run else join_name([job.condition, *swept])
            yield replace(job, condition=condition), point


def _with_kept_settings(planned: Iterable[tuple[Job, SweepPoint]]) -> Iterator[Job]:
    studies: dict[Path, KeptSettings] = {}
    for job, point in planned:
        if runs := existing_runs(job.out):
            stored = studies.setdefault(job.out, KeptSettings(runs))
            named = [override.key for override in point.overrides]
            identity = partial(job.identity_of, "generator")
            job = replace(job, config=stored.apply(job.config, job.condition, named, identity))
            if job.story.continuations and "cuts" not in named:
                job = replace(job, config=stored.with_cuts(job.config, job.condition))
        if job.story.continuations:
            job = replace(job, story=replace(job.story, cuts_only=not job.plays_continuations))
        yield job


def _expand_stories(points: Sequence[SweepPoint]) -> Iterator[tuple[Job, SweepPoint]]:
    loaded: dict[str, list[Story]] = {}
    for point in points:
        memory, generator = component_name(point, "memory"), component_name(point, "generator")
        config = RunConfig.of(point)
        source = config.model_dump_json(include={*StoryConfig.model_fields} - {"out"})
        if source not in loaded:
            loaded[source] = stories_of(config)
        _check_films(loaded[source], config)
        config, stories = fit_to_camera(loaded[source], config, memory, generator), loaded[source]
        if takes_words_alone(config.generator):
            generator = f"{point.chosen['video']} (first frame and words alone)"
            stories = [as_single_shot(story) for story in stories]
        condition = condition_name(point, memory)
        job = Job(config, condition, memory, generator, stories[0])
        job = with_random_weights(job, _WITH_RANDOM_WEIGHTS[config.random_weights])
        for story in stories:
            if memory == "none" and story.pictures:
                story = replace(story, withholds_pictures=True)
            if memory == "cast" and not story.given:
                raise MemreelError(
                    f"memory=cast has no pictures for {story.id}. Add pictures=FOLDER."
                )
            yield Job(job.config, condition, memory, generator, story), point


def with_random_weights(job: Job, groups: Sequence[str]) -> Job:
    """Give each built-in model under these settings random weights."""
    parts = {group: without_weights(job.config.part(group)) for group in groups}
    return replace(job, config=job.config.model_copy(update=parts))


def _plays_footage(config: RunConfig) -> bool:
    return hooks_of(locate(config.generator["_target_"]), GeneratorHooks).is_given_the_story


def _check_films(stories: Sequence[Story], config: RunConfig) -> None:
    for story in stories:
        if story.is_film and not _plays_footage(config):
            raise MemreelError(
                f"{story.id} is a real film. Add generator=film generator.source=FILE."
            )
    is_one_file = user_path(str(config.generator.get("source"))).is_file()
    if _plays_footage(config) and len(stories) > 1 and is_one_file:
        raise MemreelError(f"{len(stories)} films need a folder as generator.source, not one file.")


def stories_of(config: StoryConfig) -> list[Story]:
    named = config.stories if isinstance(config.stories, list) else [config.stories]
    if len(named) == 1 and any(user_path(named[0]).glob(f"*/seed_*/{MANIFEST}")):
        stories = list({run.story.id: run.story for run in find_runs(named[0])}.values())
        cohort = None
    else:
        cohort, out = config.cohort, user_path(config.out)
        load = partial(
            load_stories, named, language=config.language, prompt_mode=config.prompt_mode
        )
        stories, older = load(), _older_copies(out)
        stories = [
            reword_as_stored(s, older[s.id], load, out) if s.id in older else s for s in stories
        ]
    # Before any story is left out, since the folder may hold pictures for those too.
    if isinstance(config.pictures, str):
        stories = with_pictures_from(user_path(config.pictures), stories, bundled_files())
    if cohort:
        stories = in_cohort(stories, cohort)
    if config.first:
        by_id = {story.id: story for story in stories}
        stories = [by_id[name] for name in shuffled(by_id)[: config.first]]
    for picture in (picture for story in stories for picture in story.pictures):
        photo_files(picture.path, picture.digest)
    for first_frame in {story.route.first_frame for story in stories if story.route}:
        read_photo(first_frame)
    withholds = config.pictures is False
    stories = [replace(s, withholds_pictures=withholds) if s.pictures else s for s in stories]
    which = config.strip_looks
    return [strip_looks(story, which) for story in stories] if which else stories


def _older_copies(out: Path) -> dict[str, list[tuple[Story, str | None]]]:
    """Return each version of each story in a migrated study, with its `strip_looks`."""
    copies = defaultdict(list)
    runs = {(run.manifest.story, run.manifest.story_hash): run for run in migrated_runs(out)}
    for (story, _), run in runs.items():
        with suppress(MemreelError):
            copies[story].append((run.story, run.manifest.config.get("strip_looks")))
    return copies


def gold_plan(memory: Mapping[str, Any], name: str, story: Story) -> dict[str, Any]:
    """Return the extra arguments of a privileged memory or rule of eviction. Others get none."""
    is_privileged = hooks_of(locate(memory["_target_"]), MemoryHooks).privileged
    knows_returns = memory.get("evict") == KNOWS_RETURNS
    if not (is_privileged or knows_returns):
        return {}
    if story.gold is None:
        raise MemreelError(
            f"memory={name} is planned from gold, and story {story.id} has none. "
            "Choose another memory, or a story with gold."
        )
    pictured = [story.entity_in(picture) for picture in story.given.values()]
    plan: dict[str, Any] = {"plan": last_seen_plan(story.gold, pictured)} if is_privileged else {}
    return plan | ({"casts": casts_by_shot(story.gold, pictured)} if knows_returns else {})


def _is_world_model(generator: ComponentConfig) -> bool:
    kind = locate(generator["_target_"])
    return isinstance(kind, type) and issubclass(kind, WorldModel)


def takes_words_alone(generator: ComponentConfig) -> bool:
    return hooks_of(locate(generator["_target_"]), GeneratorHooks).takes_words_alone


def follows_camera(generator: ComponentConfig) -> bool:
    return _is_world_model(generator) and not takes_words_alone(generator)


def with_fitting_stories(point: SweepPoint) -> SweepPoint:
    """Give a world model's check or trial a story that follows a camera."""
    if not _is_world_model(point.config["generator"]):
        return point
    return replace(point, config=point.config | {"stories": "loops", "first": 1})


def fit_to_camera(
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
        alone = {"_target_": _TEXT_ONLY, "video": config.generator["video"]}
        config = config.model_copy(update={"generator": alone})
    if not _is_world_model(config.generator):
        raise MemreelError(f"{moving} follows a camera, which {generator} cannot. {_CAMERA_REMEDY}")
    if takes_words_alone(config.generator) and memory != "none":
        raise MemreelError(
            f"A video model plays {moving} from its first frame and words alone, so "
            f"memory={memory} would change nothing. {_CAMERA_REMEDY}"
        )
    return config


def without_camera_fitting(generator: Mapping[str, Any]) -> Mapping[str, Any]:
    """Undo `fit_to_camera`, for a command that takes a run's settings."""
    is_fitted = generator.get("_target_") == _TEXT_ONLY
    two_stages = {"_target_": _TWO_STAGES, "keyframe": {"_target_": ""}}
    return {**generator, **two_stages} if is_fitted else generator
