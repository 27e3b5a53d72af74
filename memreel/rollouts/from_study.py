"""`like=DIR`, replays and branches: a saved run's config as the base layer under a command's."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from adapters.hub.random_weights import PREFIX as RANDOM
from adapters.plugins.loader import locate
from memreel.common.command import user_path
from memreel.common.errors import MemreelError, short_list
from memreel.common.secrets import map_leaves, resolve_variables
from memreel.common.user_files import validated
from memreel.config import trust
from memreel.config.build import is_component
from memreel.config.compose import BaseLayer, SweepPoint, compose_sweep, options_of
from memreel.config.overrides import Axis, from_values, to_config_value
from memreel.config.schema import StoryConfig
from memreel.rollouts.plan import stories_of, without_camera_fitting
from stories import Story
from stories.readers.memobench import as_single_shot
from testbed import Run, find_runs
from testbed.branches.branch import study_of
from testbed.contracts import GeneratorHooks, hooks_of
from testbed.identity import flatten

_STORY_KEYS = ("stories", "cohort", "first", "language", "prompt_mode", "strip_looks")
_MACHINE_KEYS = ("device", "offload", "compile", "vae_tiling", "index_device", "random_weights")
_PLAYING_KEYS = ("reuse", "overlap", "film", "retries", "concurrency")
_MEMORY_GROUPS = ("prompt_encoder", "text_frame_encoder", "frame_encoder", "reader", "locator")
_GENERATOR_GROUPS = ("keyframe", "video", "generator")


def compose_rollout(
    axes: Sequence[Axis], multirun: bool, config_dir: str | None
) -> list[SweepPoint]:
    """Compose a rollout's sweep, on top of a study's config if `like=` or a replay names one."""
    # A setting such as `keyframe.url` may exist only once the study's config is in place.
    may_inherit = any(axis.key in ("like", "generator.source") for axis in axes)
    first_axes = [axis for axis in axes if not (may_inherit and _is_of_a_group(axis.key))]
    points = compose_sweep(first_axes, multirun, config_dir)
    config = points[0].config
    replays = hooks_of(locate(config["generator"]["_target_"]), GeneratorHooks).replays_runs
    if not (replays or config["like"]):
        return points if first_axes == [*axes] else compose_sweep(axes, multirun, config_dir)
    folders = {
        str(p.config["generator"]["source"] if replays else p.config["like"]) for p in points
    }
    if len(folders) > 1 or "???" in folders:
        raise MemreelError(f"Give one folder as {'generator.source' if replays else 'like'}.")
    if not multirun and (swept := next((a for a in axes if len(a.overrides) > 1), None)):
        raise MemreelError(f"{swept.key} has several values. Add -m to sweep over them.")
    named = {axis.key for axis in axes} | {override.key for override in points[0].overrides}
    runs = _template_runs(user_path(folders.pop()))
    groups = _MEMORY_GROUPS if replays else _MEMORY_GROUPS + _GENERATOR_GROUPS
    nodes = {} if "stack" in named else _stored_nodes(runs, groups)
    if "generator" in nodes:
        nodes["generator"] = without_camera_fitting(nodes["generator"])
    nodes = {group: node for group, node in nodes.items() if group not in named}
    all_axes = [*_inherited_settings(runs, named, replays), *axes]
    return _compose_on(runs[0], nodes, all_axes, named, config_dir, ("memory", "generator"))


def compose_like_run(
    run: Run, components: Collection[str], axes: Sequence[Axis], config_dir: str | None
) -> SweepPoint:
    """Compose a config with a run's own `components`, `memory` or `generator`, and its encoders."""
    named = {axis.key for axis in axes}
    nodes = _stored_nodes([run], [*_MEMORY_GROUPS, "keyframe", "video", *components])
    if missing := [name for name in components if name not in nodes]:
        raise MemreelError(f"{run} has no settings for its {missing[0]}, so it cannot be branched.")
    # The run's own components must stay as they were. Another memory may get other encoders.
    nodes = {group: node for group, node in nodes.items() if components or group not in named}
    return _compose_on(run, nodes, axes, named, config_dir, components or ["memory"])[0]


def _compose_on(
    run: Run,
    nodes: Mapping[str, Mapping[str, Any]],
    axes: Sequence[Axis],
    named: Collection[str],
    config_dir: str | None,
    used: Collection[str],
) -> list[SweepPoint]:
    """Compose on stored nodes. Refuse one that is used, and that the user has yet to trust."""
    untrusted = {
        group: settings
        for group, node in nodes.items()
        if (settings := trust.untrusted_settings(group, node, named, _linked_groups(node)))
    }

    def compose(groups: Collection[str]) -> list[SweepPoint]:
        layer = {g: _relink(nodes[g], named, is_trusted=g not in untrusted) for g in groups}
        return compose_sweep(axes, True, config_dir, BaseLayer(layer, _choices(run, layer)))

    points = compose(nodes)
    if not untrusted:
        return points
    configs = ({root: point.config[root] for root in used} for point in points)
    needed = {name for config in configs for key in flatten(config) for name in key.split(".")}
    if settings := [axis for group in untrusted if group in needed for axis in untrusted[group]]:
        raise trust.refusal(study_of(run), settings)
    return compose(nodes.keys() - untrusted.keys())


def _stored_nodes(runs: Sequence[Run], groups: Collection[str]) -> dict[str, Mapping[str, Any]]:
    """Return each group's config. The copy inside a memory or a generator is the one that ran."""
    config = runs[0].manifest.config
    holders = [
        config.get("generator"),
        *(run.manifest.config.get("memory") for run in runs),
        config,
    ]
    nodes: dict[str, Mapping[str, Any]] = {}
    for holder in filter(None, holders):
        nodes = {g: holder[g] for g in groups if is_component(holder.get(g))} | nodes
    return nodes


def _relink(node: Mapping[str, Any], named: Collection[str], is_trusted: bool) -> dict[str, Any]:
    """Restore the interpolations that saving resolved, so that overrides reach a node."""

    def restore(_: str, value: Any) -> Any:
        if isinstance(value, str) and is_trusted:
            value = resolve_variables(value)
        is_real = isinstance(value, str) and "random_weights" in named
        return value.removeprefix(RANDOM) if is_real else value

    links = {*_linked_groups(node), *(key for key in _MACHINE_KEYS if key in named)}
    if str(node["_target_"]).startswith("adapters."):
        links |= {"cache", "cache_gib"}
    restored = to_config_value("", map_leaves(node, restore))
    return {key: f"${{{key}}}" if key in links else value for key, value in restored.items()}


def _linked_groups(node: Mapping[str, Any]) -> list[str]:
    return [key for key in (*_MEMORY_GROUPS, "keyframe", "video") if is_component(node.get(key))]


def _choices(run: Run, groups: Collection[str]) -> dict[str, str]:
    """Read the generator's options back from its name, such as `cutout+pan`."""
    name = run.manifest.generator.partition(" ")[0]
    keyframe, _, video = name.rpartition("+")
    choices = {"generator": name}
    generator = run.manifest.config.get("generator", {})
    if str(generator.get("_target_")).startswith("generators.") and "video" in generator:
        stages = {"keyframe": keyframe, "video": video}
        choices = {"generator": "keyframe_first"} | {k: v for k, v in stages.items() if v}
    return {group: option for group, option in choices.items() if group in groups}


def _is_of_a_group(key: str) -> bool:
    is_nested = "." in key and key.partition(".")[0] in (*_MEMORY_GROUPS, *_GENERATOR_GROUPS)
    return is_nested and key not in ("generator.source", "generator._target_")


def _template_runs(folder: Path) -> list[Run]:
    """Return the runs to take settings from, first those of a condition with every story."""
    runs = [run for run in find_runs(folder) if not run.manifest.imported]
    if not runs:
        raise MemreelError(f"{folder} holds only imported clips, which have no settings to take.")
    first = runs[0].manifest
    for other in (run.manifest for run in runs):
        keys = {d.key for d in first.full_identity.differences(other.full_identity, "generator.")}
        keys |= {k for k in _STORY_KEYS[3:] if first.config.get(k) != other.config.get(k)}
        if keys := keys - {"generator.film", "generator.clips"}:
            raise MemreelError(
                f"The conditions of {folder} differ in {short_list(sorted(keys), 3)}. "
                f"Give one condition's folder, such as {runs[0].folder.parents[1]}."
            )
    sizes = Counter(run.manifest.condition for run in runs)
    # Gold may have come later, and to only some conditions.
    golds = Counter(run.manifest.condition for run in runs if run.story.gold)
    return sorted(runs, key=lambda r: (-sizes[r.manifest.condition], -golds[r.manifest.condition]))


def _inherited_settings(
    runs: Sequence[Run], named: Collection[str], replays: bool
) -> Iterator[Axis]:
    """Yield the study's top-level settings that the command does not name."""
    config, manifests = runs[0].manifest.config, [run.manifest for run in runs]
    values = {key: config.get(key) for key in _STORY_KEYS} | _story_settings(runs, named, replays)
    if not replays:
        keys = _PLAYING_KEYS + (("random_weights",) if "stack" in named else _MACHINE_KEYS)
        values |= {key: config[key] for key in keys if key in config}
        is_whole = all(len(run.story.prompts) == run.manifest.shots_planned for run in runs)
        shots = None if is_whole else max(manifest.shots_planned for manifest in manifests)
        values |= {"out": study_of(runs[0]), "shots": shots, "cuts": config.get("cuts", "all")}
    for key in ("budget", "capacity"):
        if len(used := {getattr(m, key) for m in manifests if m.budget}) == 1:
            values[key] = used.pop()
    if config.get("judge") in options_of("judge"):
        values["judge"] = config["judge"]
    yield from from_values({key: value for key, value in values.items() if key not in named})
    yield Axis("seed", sorted({manifest.seed for manifest in manifests}))


def _story_settings(runs: Sequence[Run], named: Collection[str], replays: bool) -> dict[str, Any]:
    """Name the stories as the study did if that gives the same ones, or else its own copies."""
    if "stories" in named:
        return {"cohort": None, "first": None}
    config, condition = runs[0].manifest.config, runs[0].manifest.condition
    saved = {_hashes(run.story) for run in runs if run.manifest.condition == condition}
    pictures = config.get("pictures") or None
    with suppress(MemreelError, KeyError):
        for first in () if replays else dict.fromkeys((config.get("first"), len(saved))):
            settings = {"first": first, "pictures": pictures}
            as_named = config | settings | {"out": str(study_of(runs[0]))}
            stories = stories_of(validated(StoryConfig, as_named, "A manifest"))
            if saved in ({*map(_hashes, form)} for form in (stories, map(as_single_shot, stories))):
                return settings
    return {"stories": runs[0].folder.parents[1], "cohort": None, "first": None}


def _hashes(story: Story) -> tuple[str | None, ...]:
    return story.id, story.text_hash, story.gold_hash, story.pictures_hash
