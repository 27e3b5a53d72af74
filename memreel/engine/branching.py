"""Plan and render the branches of one saved run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from memreel.engine.assembly import Assembly
from memreel.engine.config import Setting, compose_settings
from memreel.engine.jobs import gold_plan
from memreel.engine.listener import Listener
from memreel.engine.planning import check_name, component_name
from stories.errors import MemreelError
from testbed import Generator, Reference, Run
from testbed.branches import SAME, check_history, open_branch
from testbed.files import json_digest
from testbed.identity import Identity
from testbed.loop import Rollout
from testbed.variants import as_saved, picks_of, swapped

CHANGES = (SAME, "none", "leave_one_out", "each_alone", "swap")


@dataclass(frozen=True)
class Request:
    #: From `CHANGES`, or `policy:NAME` or `swap:NAME`.
    changes: Sequence[str]
    pick: Sequence[Reference]
    onward: int
    setting: Setting
    #: Such as `memory.spread=true`, for the policies among the changes.
    policy_words: Sequence[str]
    config_dir: str | None


@dataclass(frozen=True)
class Planned:
    shot: int
    variant: str
    references: Sequence[Reference]


def check_changes(changes: Sequence[str]) -> None:
    for change in changes:
        kind, _, policy = change.partition(":")
        if change not in CHANGES and not (kind in ("policy", "swap") and policy):
            raise MemreelError(
                f"--references {change} is unknown. Use {', '.join(CHANGES)}, policy:NAME or "
                "swap:NAME."
            )


def plan_branches(parent: Run, shots: Sequence[int], request: Request) -> list[Planned]:
    check_history(parent, max(shots))
    planned = []
    for change in request.changes:
        if ":" in change:
            planned += _by_policy(parent, shots, change, request)
        else:
            planned += [branch for shot in shots for branch in _by_rule(parent, shot, change)]
    if request.pick:
        name = f"pick-{json_digest(repr(request.pick))[:6]}"
        planned += [Planned(shot, name, request.pick) for shot in shots]
    if name := request.setting.config["name"]:
        check_name(str(name))
        planned = [Planned(p.shot, f"{p.variant}_{name}", p.references) for p in planned]
    return sorted(planned, key=lambda branch: branch.shot)


def _by_rule(parent: Run, shot: int, change: str) -> Iterator[Planned]:
    own = as_saved(parent, shot)
    if change == SAME:
        yield Planned(shot, SAME, own)
    elif change == "none" and own:
        yield Planned(shot, "none", [])
    elif change == "swap" and (others := swapped(parent, shot)):
        yield Planned(shot, "swap", others)
    elif change == "leave_one_out":
        yield from (Planned(shot, f"without-{i}", own[:i] + own[i + 1 :]) for i in range(len(own)))
    elif change == "each_alone":
        yield from (Planned(shot, f"only-{i}", [reference]) for i, reference in enumerate(own))


def _by_policy(parent: Run, shots: Sequence[int], change: str, request: Request) -> list[Planned]:
    kind, _, policy = change.partition(":")
    words = [f"memory={policy}", *map(str, request.setting.overrides), *request.policy_words]
    (setting,) = compose_settings(words, config_dir=request.config_dir)
    name, node = component_name(setting, "memory"), dict(setting.config["memory"])
    for part in node.keys() & parent.manifest.config.keys():
        # The policy sees the history through the encoders that the run had.
        if not any(override.key.partition(".")[0] == part for override in setting.overrides):
            node[part] = _moved(parent.manifest.config[part], request.setting)
    budget = setting.config["budget"]
    budget = budget if setting.overrides_key("budget") else parent.manifest.budget or budget
    counts = {shot: len(parent.records[shot].references) for shot in shots}
    budgets = (
        {s: c for s, c in counts.items() if c} if kind == "swap" else dict.fromkeys(shots, budget)
    )
    new_memory = partial(_build, node, gold_plan(node, name, parent.story))
    return [
        Planned(shot, f"{kind}-{name}", references)
        for shot, references in picks_of(new_memory, name, parent, budgets)
        if kind == "policy" or len(references) == counts[shot]
    ]


def _build(node: Mapping[str, Any], extra: Mapping[str, Any]) -> Any:
    return Assembly().build("memory", node, **extra)


def _moved(node: Any, setting: Setting) -> Any:
    """A saved config, on the device and with the offloading that this command names."""
    if not isinstance(node, Mapping):
        return node
    given = {
        k: setting.config[k] for k in ("device", "offload", "cache") if setting.overrides_key(k)
    }
    return {key: given.get(key, _moved(value, setting)) for key, value in node.items()}


class Brancher:
    """Rebuilds the parent's generator and memory, and refuses them if they have changed since."""

    def __init__(self, parent: Run, request: Request, listener: Listener) -> None:
        self._parent, self._request, self._listener = parent, request, listener
        assembly, config = Assembly(), _moved(parent.manifest.config, request.setting)
        self._source: Generator = assembly.build("generator", config["generator"])
        parts = ["generator."]
        if request.onward:
            plan = gold_plan(config["memory"], parent.manifest.memory, parent.story)
            assembly.build("memory", config["memory"], **plan)
            self._new_memory = partial(_build, config["memory"], plan)
            parts.append("memory.")
        stored = {
            key: value
            for key, value in parent.manifest.identity.items()
            if key.startswith(tuple(parts)) and key != "memory.plan"
        }
        identity = Identity(assembly.identity, frozenset(assembly.at_default))
        for difference in identity.differences(stored)[:1]:
            raise MemreelError(f"{parent} cannot be branched: {difference}. Restore that.")
        self._assembly = assembly

    def render(self, planned: Sequence[Planned], on_branch: Callable[[], None]) -> None:
        """The first shot is repeated unchanged, to see whether the parent can be the control."""
        shots = sorted({branch.shot for branch in planned})
        prompts, span = self._parent.story.prompts, 1 + self._request.onward
        self._assembly.encode_ahead(p.text for shot in shots for p in prompts[shot : shot + span])
        self._assembly.load()
        if not self._repeats(shots[0]):
            self._listener.warn(
                f"{self._parent}: unchanged references gave another clip, so this "
                "hardware or generator does not repeat. Each shot gets a control of its own."
            )
            for shot in shots[1:]:
                self._repeats(shot)
        for branch in planned:
            self._grow(branch)
            on_branch()

    def _repeats(self, shot: int) -> bool:
        control = self._grow(Planned(shot, SAME, as_saved(self._parent, shot)))
        pairs = ((control.clip(r.shot), self._parent.clip(r.shot)) for r in control.own_records)
        return all(ours.sha256 == theirs.sha256 for ours, theirs in pairs)

    def _grow(self, branch: Planned) -> Run:
        config, onward = self._request.setting.config, self._request.onward
        with open_branch(
            self._parent,
            branch.shot,
            branch.variant,
            branch.references,
            self._source,
            onward,
            config["overwrite"],
        ) as store:
            if onward:
                Rollout(store, self._new_memory, self._source, config["retries"]).play()
        return Run(store.folder)
