"""Plan and render the branches of one saved run."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from adapters.machine.devices import use_device
from memreel.common.errors import MemreelError
from memreel.common.log import warn
from memreel.config.build import Builder
from memreel.config.compose import SweepPoint
from memreel.config.names import check_name, component_name
from memreel.config.overrides import Axis, parse_words
from memreel.config.schema import RunConfig
from memreel.rollouts.factories import probe_servers, samples_of
from memreel.rollouts.from_study import compose_like_run
from memreel.rollouts.job import rendering_device
from memreel.rollouts.plan import gold_plan
from testbed import Generator, Reference, Run, Selection
from testbed.branches.branch import (
    SAME,
    Branch,
    black_retries,
    branch_folder,
    check_history,
    is_control,
    repeats,
    set_aside_redundant_control,
    study_of,
)
from testbed.branches.variants import replay_selections, sample_swap
from testbed.checks.replay import memory_mismatch
from testbed.disk.files import hash_json
from testbed.identity import BUILT_IN, SAMPLE, Identity, flatten
from testbed.loop.render_limit import render_limit
from testbed.loop.repair import load_selection
from testbed.loop.rollout import Rollout
from testbed.loop.shots import ShotMaker
from testbed.store.resume import contents
from testbed.store.saved_shots import SavedShots

CHANGES = (SAME, "none", "leave_one_out", "each_alone", "swap")


@dataclass(frozen=True)
class BranchRequest:
    #: From `CHANGES`, or `policy:NAME` or `swap:NAME`.
    changes: Sequence[str]
    pick: Sequence[Reference]
    onward: int
    point: SweepPoint
    config: RunConfig
    #: Overrides for the run's memory or generator, or for a memory that a change names.
    component_settings: Sequence[Axis]
    config_dir: str | None

    @property
    def axes(self) -> list[Axis]:
        """The command's other settings."""
        return [Axis(o.key, [o.value], o.prefix) for o in self.point.overrides]


@dataclass(frozen=True)
class PlannedBranch:
    shot: int
    variant: str
    selection: Selection


def check_changes(changes: Sequence[str]) -> None:
    for change in changes:
        kind, _, memory = change.partition(":")
        if change not in CHANGES and not (kind in ("policy", "swap") and memory):
            raise MemreelError(
                f"--references {change} is unknown. Use {', '.join(CHANGES)}, policy:NAME or "
                "swap:NAME."
            )


def plan_branches(parent: Run, shots: Sequence[int], request: BranchRequest) -> list[PlannedBranch]:
    check_history(parent, max(shots))
    planned = []
    for change in request.changes:
        if ":" in change:
            planned += _plan_by_memory(parent, shots, change, request)
        else:
            planned += [branch for shot in shots for branch in _plan_by_rule(parent, shot, change)]
    if request.pick:
        name = f"pick-{hash_json(repr(request.pick))[:6]}"
        for shot in shots:
            if not parent.takes_references(shot):
                raise MemreelError(
                    f"{parent}, shot {shot} continues the one before, and takes no references."
                )
            selection = Selection(request.pick, parent.records[shot].text)
            planned.append(PlannedBranch(shot, name, selection))
    if name := request.point.config["name"]:
        check_name(str(name))
        planned = [PlannedBranch(p.shot, f"{p.variant}_{name}", p.selection) for p in planned]
    return sorted(planned, key=lambda branch: branch.shot)


def _plan_by_rule(parent: Run, shot: int, change: str) -> Iterator[PlannedBranch]:
    """Yield a rule's variants. Added text is left out, or kept alone, as a reference is."""
    saved = load_selection(parent.folder, parent.records[shot])
    references, text, variants = [*saved], saved.text, dict[str, Selection]()
    if change == SAME:
        variants = {SAME: saved}
    elif change == "none" and (references or text):
        variants = {"none": Selection()}
    elif change == "swap" and (replacements := sample_swap(parent, shot)):
        variants = {"swap": Selection(replacements, text)}
    elif change == "leave_one_out":
        for i in range(len(references)):
            variants[f"without-{i}"] = Selection(references[:i] + references[i + 1 :], text)
        variants |= {"without-text": Selection(references)} if text else {}
    elif change == "each_alone":
        variants = {f"only-{i}": Selection([reference]) for i, reference in enumerate(references)}
        variants |= {"only-text": Selection([], text)} if text else {}
    return (PlannedBranch(shot, name, selection) for name, selection in variants.items())


def _plan_by_memory(
    parent: Run, shots: Sequence[int], change: str, request: BranchRequest
) -> list[PlannedBranch]:
    kind, _, memory = change.partition(":")
    settings = [axis for axis in request.component_settings if axis.key.startswith("memory.")]
    axes = [*parse_words([f"memory={memory}"]), *request.axes, *settings]
    # That memory sees the history through the encoders that the run had.
    point = compose_like_run(parent, [], axes, request.config_dir)
    name, node = component_name(point, "memory"), point.config["memory"]
    budget = RunConfig.of(point).budget
    budget = budget if point.overrides_key("budget") else parent.manifest.budget or budget
    counts = {shot: len(parent.records[shot].references) for shot in shots}
    budgets = (
        {s: c for s, c in counts.items() if c} if kind == "swap" else dict.fromkeys(shots, budget)
    )
    new_memory = partial(_build_memory, node, gold_plan(node, name, parent.story))
    return [
        PlannedBranch(shot, f"{kind}-{name}", references)
        for shot, references in replay_selections(new_memory, name, parent, budgets)
        if kind == "policy" or len(references) == counts[shot]
    ]


def _build_memory(node: Mapping[str, Any], extra: Mapping[str, Any]) -> Any:
    return Builder().build("memory", node, **extra)


def _parent_config(parent: Run, request: BranchRequest) -> Mapping[str, Any]:
    """Return the config of the parent's generator and memory, with this command's overrides."""
    components = ("generator", "memory") if request.onward else ("generator",)
    # Other keys are meant for a memory that a change names.
    parent_keys = {
        *components,
        *flatten({name: parent.manifest.config.get(name) for name in components}),
    }
    axes = [
        *request.axes,
        *(axis for axis in request.component_settings if axis.key in parent_keys),
    ]
    return compose_like_run(parent, components, axes, request.config_dir).config


class BranchRenderer:
    """Rebuilds the parent's generator and memory, and refuses them if they have changed since."""

    def __init__(self, parent: Run, request: BranchRequest) -> None:
        self._parent, self._request = parent, request
        config = _parent_config(parent, request)
        overrides_device = request.point.overrides_key("device")
        device = request.config.device if overrides_device else parent.manifest.config["device"]
        self._builder, render_limit().maximum = Builder(), request.config.max_renders
        self._device = use_device(rendering_device(config["generator"], device))
        self._source: Generator = self._builder.build("generator", config["generator"])
        identity = self._builder.full_identity(parent.manifest.identity)
        self._require_unchanged(identity, "generator.")
        if any(key.endswith(SAMPLE) for key in parent.manifest.identity):
            probes = probe_servers(self._builder, study_of(parent), budget=0)
            self._require_unchanged(identity | samples_of(probes), "generator.")
        if request.onward:
            plan = gold_plan(config["memory"], parent.manifest.memory, parent.story)
            self._new_memory = partial(_build_memory, config["memory"], plan)
            self._memory_code = self._verify_memory(config["memory"], plan)

    def _verify_memory(self, node: Mapping[str, Any], plan: Mapping[str, Any]) -> str:
        """Check that the memory still selects the same references, and return its code hash."""
        parent, builder = self._parent, Builder(plug_ins="fingerprinted")
        builder.build("memory", node, **plan)
        self._require_unchanged(builder.identity, "memory.")
        code_hash = builder.code_hash()
        is_edited = parent.manifest.code["memory"][-1] != code_hash
        if is_edited or not code_hash.startswith(BUILT_IN):
            saved = SavedShots.read(parent.folder, parent.story)
            if mismatch := memory_mismatch(self._new_memory, parent.manifest, saved, is_edited):
                cause = mismatch.cause
                raise MemreelError(f"{parent} cannot be branched onward: {cause}. Restore it.")
        return code_hash

    def _require_unchanged(self, identity: Identity, prefix: str) -> None:
        differences = identity.differences(self._parent.manifest.full_identity, prefix)
        if difference := next((d for d in differences if d.key != "memory.plan"), None):
            raise MemreelError(f"{self._parent} cannot be branched: {difference}. Restore that.")

    def render(self, planned: Sequence[PlannedBranch], on_branch: Callable[[], None]) -> None:
        parent, onward = self._parent, self._request.onward
        branches = [Branch(parent, p.shot, p.variant, p.selection, onward) for p in planned]
        pending = [b for b in branches if not b.is_complete(self._request.config.overwrite)]
        shots = sorted({branch.shot for branch in pending})
        if not parent.finished and max(p.shot for p in planned) + onward >= len(parent.records):
            warn(
                f"{parent} is unfinished, so its branches stop at shot {len(parent.records) - 1}. "
                "Finish it, and repeat this command for the onward shots."
            )
        if shots:
            spans = (parent.story.prompts[shot : shot + 1 + onward] for shot in shots)
            self._builder.encode_ahead(prompt.text for span in spans for prompt in span)
            self._builder.load()
        controls = self._choose_controls(shots)
        for branch in branches:
            if branch in pending and not is_control(branch.variant):
                self._render_branch(replace(branch, control=controls[branch.shot]))
            elif branch in pending:
                self._render_branch(branch)
            on_branch()

    def _choose_controls(self, shots: Sequence[int]) -> dict[int, str]:
        """Name each shot's control. If one re-render matches the parent, the parent serves."""
        if not shots:
            return {}
        first = self._render_control(shots[0])
        if repeats(Run(first.folder), self._parent):
            return dict.fromkeys(shots, "")
        warn(
            f"{self._parent}: unchanged references gave another clip, so this hardware or "
            "generator does not repeat. Each shot gets a control of its own."
        )
        return {first.shot: first.variant} | {s: self._render_control(s).variant for s in shots[1:]}

    def _render_control(self, shot: int) -> Branch:
        """Render a control now, since one that was saved earlier may come from other hardware."""
        set_aside_redundant_control(self._parent, shot)
        names = itertools.chain([SAME], (f"{SAME}-{number}" for number in itertools.count(2)))
        name = next(n for n in names if not contents(branch_folder(self._parent, shot, n)))
        selection = load_selection(self._parent.folder, self._parent.records[shot])
        control = Branch(self._parent, shot, name, selection, self._request.onward)
        self._render_branch(control)
        return control

    def _render_branch(self, branch: Branch) -> None:
        config = self._request.config
        with branch.opened(self._source, self._device, config.overwrite) as store:
            if branch.onward:
                Rollout(
                    ShotMaker(store, self._source, retries=black_retries(store.manifest)),
                    self._new_memory,
                    config.retries,
                    self._device,
                    memory_code=self._memory_code,
                ).play()
