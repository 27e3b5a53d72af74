"""`like=DIR`, and a replay: settings that a command takes from runs that exist."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from adapters.plugins.loading import locate
from memreel.common.errors import MemreelError, short_list
from memreel.common.user_files import user_path, validated
from memreel.config import trust
from memreel.config.build import is_component
from memreel.config.compose import SweepPoint, compose_one, compose_sweep, options_of
from memreel.config.overrides import Axis, from_values
from memreel.config.schema import StoryConfig
from memreel.rollouts.plan import as_it_was_named, stories_of
from stories import Story
from stories.readers.memobench import for_words_alone
from testbed import Run, find_runs
from testbed.branches.branch import study_of
from testbed.contracts import GeneratorHooks, hooks_of
from testbed.identity import flatten

_OF_STORIES = ("stories", "cohort", "first", "language", "prompt_mode", "strip_looks")
_OF_THE_MACHINE = ("device", "offload", "compile", "vae_tiling", "index_device", "random_weights")
_OF_PLAYING = ("reuse", "overlap", "film", "retries", "concurrency")
_OF_THE_MEMORY = ("prompt_encoder", "text_frame_encoder", "frame_encoder", "reader", "locator")
_OF_THE_GENERATOR = ("keyframe", "video", "generator")
_NEVER = ("_target_", "cache", "cache_gib")


def sweep_points(axes: Sequence[Axis], multirun: bool, config_dir: str | None) -> list[SweepPoint]:
    """Compose a rollout's sweep. Its own settings win over those that it inherits."""
    points = compose_sweep(axes, multirun, config_dir)
    config = points[0].config
    replays = hooks_of(locate(config["generator"]["_target_"]), GeneratorHooks).replays_runs
    models = {str(s.config["generator"]["source"] if replays else s.config["like"]) for s in points}
    if not (replays or config["like"]):
        return points
    if len(models) > 1 or "???" in models:
        raise MemreelError(f"Give one folder as {'generator.source' if replays else 'like'}.")
    own = {axis.key for axis in axes} | {override.key for override in points[0].overrides}
    runs = _model_runs(user_path(models.pop()))
    inherited = _InheritedSettings(runs, own, config_dir)
    points = compose_sweep([*inherited.axes(replays), *axes], True, config_dir)
    parts = {key for s in points for top in ("memory", "generator") for key in s.config[top]}
    needed = (group for group in inherited.withheld if group in parts or group in _OF_THE_GENERATOR)
    if missing := [axis for group in needed for axis in inherited.withheld[group]]:
        raise trust.refusal(study_of(runs[0]), missing)
    return points


def _model_runs(folder: Path) -> list[Run]:
    """Return the runs to take settings from, first those of a condition with every story."""
    runs = [run for run in find_runs(folder) if not run.manifest.imported]
    if not runs:
        raise MemreelError(f"{folder} holds only imported clips, which have no settings to take.")
    for run in runs:
        ours, theirs = runs[0].manifest, run.manifest
        keys = {d.key for d in ours.full_identity.differences(theirs.full_identity, "generator.")}
        keys |= {k for k in _OF_STORIES[3:] if ours.config.get(k) != theirs.config.get(k)}
        if keys := keys - {"generator.film", "generator.clips"}:
            raise MemreelError(
                f"The conditions of {folder} differ in {short_list(sorted(keys), 3)}. "
                f"Give one condition's folder, such as {runs[0].folder.parents[1]}."
            )
    sizes = Counter(run.manifest.condition for run in runs)
    # Gold may have come later, and to only some conditions.
    golds = Counter(run.manifest.condition for run in runs if run.story.gold)
    return sorted(runs, key=lambda r: (-sizes[r.manifest.condition], -golds[r.manifest.condition]))


class _InheritedSettings:
    def __init__(self, runs: Sequence[Run], own: set[str], config_dir: str | None) -> None:
        self._runs, self._own, self._config_dir = runs, own, config_dir
        #: By group: what the user must name, for it to be taken.
        self.withheld: dict[str, list[Axis]] = {}
        self._stored = dict(runs[0].manifest.config)
        self._stored["generator"] = as_it_was_named(self._stored.get("generator", {}))
        # A locator is saved only within a memory that has one.
        self._stored |= {
            k: r.manifest.config["memory"][k]
            for r in runs
            for k in _OF_THE_MEMORY
            if k not in self._stored and k in r.manifest.config.get("memory", {})
        }

    def axes(self, replays: bool) -> Iterator[Axis]:
        stored, manifests = self._stored, [run.manifest for run in self._runs]
        values = {key: stored.get(key) for key in _OF_STORIES} | self._stories(replays)
        if not replays:
            values |= {key: stored[key] for key in _OF_THE_MACHINE + _OF_PLAYING if key in stored}
            lengths = [m.shots_planned for m in manifests]
            is_whole = all(len(r.story.prompts) == r.manifest.shots_planned for r in self._runs)
            values |= {"out": study_of(self._runs[0]), "shots": None if is_whole else max(lengths)}
        for key in ("budget", "capacity"):
            if len(used := {getattr(m, key) for m in manifests if m.budget}) == 1:
                values[key] = used.pop()
        values |= {"judge": stored["judge"]} if stored.get("judge") in options_of("judge") else {}
        plain = from_values({k: v for k, v in values.items() if k not in self._own})
        yield from plain
        yield Axis("seed", sorted({manifest.seed for manifest in manifests}))
        groups = _OF_THE_MEMORY + (() if replays else _OF_THE_GENERATOR)
        if "stack" not in self._own:
            usual = compose_one(plain, self._config_dir)
            for group in groups:
                if group in self._own or not is_component(stored.get(group)):
                    continue
                if trust.withheld(group, stored[group], self._own):
                    self.withheld[group] = list(self._group(group, stored[group], plain, usual))
                else:
                    yield from self._group(group, trust.restored(stored[group]), plain, usual)

    def _stories(self, replays: bool) -> dict[str, Any]:
        """Name the stories as the study did if that gives the same ones, or else its own copies."""
        if "stories" in self._own:
            return {"cohort": None, "first": None}
        own = [r for r in self._runs if r.manifest.condition == self._runs[0].manifest.condition]
        saved = {_contents(run.story) for run in own}
        folder = self._stored.get("pictures") or None
        with suppress(MemreelError, KeyError):
            for first in dict.fromkeys((self._stored.get("first"), len(saved))):
                chosen = self._stored | {
                    "first": first,
                    "pictures": folder,
                    "out": str(study_of(self._runs[0])),
                }
                named = stories_of(validated(StoryConfig, chosen, "A manifest"))
                forms = ({*map(_contents, own)} for own in (named, map(for_words_alone, named)))
                if not replays and saved in forms:
                    return {"first": first, "pictures": folder}
        return {"stories": self._runs[0].folder.parents[1], "cohort": None, "first": None}

    def _group(
        self, group: str, node: Mapping[str, Any], plain: Sequence[Axis], usual: SweepPoint
    ) -> Iterator[Axis]:
        """Yield the option that is closest to a saved config, and what still differs."""
        wanted, named = _own_settings(node), re.split("[+ ]", self._runs[0].manifest.generator)
        default, found = usual.chosen[group], []
        for option in sorted(options_of(group), key=lambda o: (o not in named, o != default)):
            point = usual
            if option != default:
                point = compose_one([*plain, Axis(group, [option])], self._config_dir)
            if point.config[group]["_target_"] == node["_target_"]:
                given = _own_settings(point.config[group])
                found.append((option, {k: v for k, v in wanted.items() if given.get(k, ()) != v}))
                if option in named or not found[-1][1]:
                    found = found[-1:]
                    break
        outside = (node["_target_"], wanted)
        option, changes = min(found, key=lambda pair: len(pair[1])) if found else outside
        if not found and group != "generator":
            raise MemreelError(
                f"like= cannot rebuild {group} {node['_target_']}. Name {group}= too."
            )
        yield from from_values({group: option})
        for key, value in changes.items():
            # What the command says of the machine holds for every part.
            if f"{group}.{key}" not in self._own and key not in self._own & {*_OF_THE_MACHINE}:
                yield from from_values({f"++{group}.{key}": value})


def _contents(story: Story) -> tuple[str | None, ...]:
    return story.id, story.text_hash, story.gold_hash, story.pictures_hash


def _own_settings(node: Mapping[str, Any]) -> dict[str, Any]:
    return flatten({k: v for k, v in node.items() if k not in _NEVER and not is_component(v)})
