"""A study keeps settings whose default has since changed, so that its runs resume and pair."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from adapters.plugins.loader import locate
from adapters.process.child import parameters_of
from memreel.common.log import inform
from memreel.config.build import is_component
from memreel.config.overrides import Override
from memreel.config.schema import RunConfig
from testbed import Run
from testbed.disk.files import hash_json
from testbed.identity import ABSENT, Identity
from testbed.store.records import Manifest


class KeptSettings:
    """Takes the kept settings that a command does not name from a study's runs."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._identities: dict[str, Identity] = {}
        self._changes: dict[tuple[str, ...], dict[str, Any]] = {}
        self._announced: set[str] = set()

    def apply(
        self,
        config: RunConfig,
        condition: str,
        named: Sequence[str],
        identity_of_generator: Callable[[], Identity],
    ) -> RunConfig:
        defaults = {
            key: default
            for key, default in _kept_settings("generator", config.generator)
            if not any(f".{key}".endswith(f".{name}") for name in named)
        }
        if not defaults:
            return config
        generator = hash_json(config.generator)
        if (case := (condition, generator, *defaults)) not in self._changes:
            if generator not in self._identities:
                self._identities[generator] = identity_of_generator()
            manifests = [run.manifest for run in self._runs]
            changes = _changes(self._identities[generator], manifests, condition, defaults)
            self._changes[case] = changes
            self._announce(config.out, changes)
        return _with_values(config, self._changes[case]) if self._changes[case] else config

    def with_cuts(self, config: RunConfig, condition: str) -> RunConfig:
        """Play every shot as a cut if the condition, or else the whole study, was begun so."""
        played = [run.manifest for run in self._runs if not run.manifest.imported]
        played = [manifest for manifest in played if manifest.condition == condition] or played
        if {manifest.config.get("cuts", "all") for manifest in played} != {"all"}:
            return config
        self._announce(config.out, {"cuts": "all"})
        return config.model_copy(update={"cuts": "all"})

    def _announce(self, out: str, changes: Mapping[str, Any]) -> None:
        words = " ".join(str(Override(".".join(k.split(".")[-2:]), v)) for k, v in changes.items())
        if words and words not in self._announced:
            self._announced.add(words)
            inform(f"{out} was begun with {words}, and keeps them. A new out= gets the defaults.")


def _kept_settings(name: str, node: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key of each kept setting, with its constructor's default."""
    component = locate(node["_target_"])
    for setting in getattr(component, "kept_settings", ()):
        yield f"{name}.{setting}", parameters_of(component)[setting].default
    for key, value in node.items():
        if is_component(value):
            yield from _kept_settings(f"{name}.{key}", value)


def _changes(
    wanted: Identity, manifests: Sequence[Manifest], condition: str, defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """Find the stored generator that differs least, and in kept settings alone.

    The condition's own runs come before all others.
    """
    candidates = []
    for manifest in manifests:
        differences = wanted.differences(manifest.full_identity, "generator.")
        before = {d.key: d.before for d in differences if not d.is_of_code}
        if before.keys() <= defaults.keys():
            candidates.append((manifest.condition != condition, len(before), before))
    *_, closest = min(candidates, key=lambda candidate: candidate[:2], default=({},))
    return {key: defaults[key] if value == ABSENT else value for key, value in closest.items()}


def _with_values(config: RunConfig, values: Mapping[str, Any]) -> RunConfig:
    tree = deepcopy(dict(config))
    for key, value in values.items():
        *path, setting = key.split(".")
        reduce(getitem, path, tree)[setting] = value
        # `generator.video` is a copy of the group `video`, which `like=` reads.
        if len(path) == 2 and is_component(tree.get(path[1])):
            tree[path[1]][setting] = value
    return config.model_copy(update=tree)
