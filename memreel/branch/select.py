"""Choose a study's shots, branch them, and compute the effects."""

import itertools
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.causes.effects import EFFECTS, effects
from analysis.causes.failures import failures
from analysis.rates.scored import scored_runs
from memreel.branch.render import BranchRenderer, BranchRequest, check_changes, plan_branches
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import inform
from memreel.config.overrides import Axis
from memreel.config.schema import RunConfig, ScoringConfig
from memreel.rollouts.callbacks import Callbacks
from memreel.scoring.score import compose_scoring, require_all_scored
from memreel.scoring.session import JudgeSession
from testbed import Run, find_runs
from testbed.branches.branch import BRANCHES, find_branches, study_of
from testbed.branches.variants import parse_pick
from testbed.disk.files import json_text
from testbed.disk.outputs import publish


@dataclass(frozen=True)
class BranchOptions:
    """The options of `memreel branch`."""

    folder: Path
    settings: Sequence[Axis]
    conditions: Sequence[str] | None
    shots: Sequence[str] | None
    stress: str | None
    failure: str | None
    most: int | None
    references: Sequence[str] | None
    pick: str | None
    onward: int
    dry_run: bool
    config_dir: str | None


def branch_study(
    options: BranchOptions, callbacks: Callbacks
) -> tuple[Path, dict[str, Any] | None]:
    """Branch the shots. Return the study's folder, and the effects if these runs have gold."""
    _check_options(options)
    parents = _find_parents(options)
    request, study = _build_request(options, parents), study_of(parents[0])
    judged = [parent for parent in parents if parent.story.gold]
    session = JudgeSession(ScoringConfig.of(request.point), judged, callbacks) if judged else None
    if session and options.failure:
        require_all_scored([session.score(judged).stats])
    selected = {parent: _select_shots(parent, options, session) for parent in parents}
    plans = {p: plan_branches(p, shots, request) for p, shots in selected.items() if shots}
    plans = {parent: planned for parent, planned in plans.items() if planned}
    if not plans:
        raise MemreelError("No chosen shot has references that this would change. Choose others.")
    total = sum(map(len, plans.values()))
    renders = pluralise((total + len(plans)) * (1 + options.onward), "shot")
    inform(f"{pluralise(len(plans), 'run')}, branches: {total:,}; with controls up to {renders}")
    if options.dry_run:
        return study, None
    paused = session.paused() if session else nullcontext()
    with paused, callbacks.progress(total, "branches", "branch") as step:
        for parent, planned in plans.items():
            BranchRenderer(parent, request).render(planned, step)
    inform(f"Wrote the branches under {study / BRANCHES}")
    return study, _write_effects(
        session, [p for p in plans if p.story.gold], study
    ) if session else None


def _build_request(options: BranchOptions, parents: Sequence[Run]) -> BranchRequest:
    component_settings = [
        a for a in options.settings if a.key.partition(".")[0] in ("memory", "generator")
    ]
    other_settings = [axis for axis in options.settings if axis not in component_settings]
    point = compose_scoring([Axis("measures", [[]]), *other_settings], parents, options.config_dir)
    changes = options.references or ([] if options.pick else ["none", "leave_one_out"])
    check_changes(changes)
    pick = parse_pick(options.pick) if options.pick else []
    config = RunConfig.of(point)
    return BranchRequest(
        changes, pick, options.onward, point, config, component_settings, options.config_dir
    )


def _check_options(options: BranchOptions) -> None:
    if not (options.shots or options.stress or options.failure):
        raise MemreelError("Choose shots with --shots, --stress or --failure.")
    if not all(map(str.isdigit, options.shots or ())):
        raise MemreelError("--shots takes shot numbers, such as 0,5,9.")
    if options.onward < 0 or (options.most is not None and options.most < 1):
        raise MemreelError("--onward cannot be negative, and --most must be at least 1.")


def _find_parents(options: BranchOptions) -> list[Run]:
    runs = find_runs(options.folder)
    conditions = sorted({run.manifest.condition for run in runs})
    if unknown := set(options.conditions or ()) - set(conditions):
        name = min(unknown)
        raise MemreelError(f"There is no condition {name}. Use {short_list(conditions, 12)}.")
    runs = [run for run in runs if run.manifest.condition in (options.conditions or conditions)]
    runs = [run for run in runs if run.was_generated]
    if not runs:
        raise MemreelError(
            "Films, replays and imported clips have no generator to render them again."
        )
    if streaming := [run for run in runs if run.manifest.declared.is_streaming]:
        raise MemreelError(
            f"{streaming[0]} was made by a streaming generator, which cannot render one shot "
            "again. Leave its condition out with --conditions."
        )
    if unstable := [run for run in runs if run.manifest.declared.is_unrepeatable]:
        raise MemreelError(
            f"{unstable[0]} was made by a server that does not repeat a render, so a branch would "
            "differ by chance. Leave its condition out with --conditions."
        )
    if (last := max(map(int, options.shots or ["0"]))) >= max(len(run.records) for run in runs):
        raise MemreelError(f"No run here has a shot {last}. Shots count from 0.")
    golds = [run.story.gold for run in runs if run.story.gold]
    stresses = sorted({tag for gold in golds for s in gold.segments for tag in s.memory_probes})
    if (options.stress or options.failure) and not golds:
        raise MemreelError("These stories have no gold. Choose shots with --shots.")
    if options.stress and options.stress not in stresses:
        raise MemreelError(f"No shot has the stress {options.stress}. Use {', '.join(stresses)}.")
    return runs


def _select_shots(parent: Run, options: BranchOptions, session: JudgeSession | None) -> list[int]:
    """Return the shots that meet every criterion given."""
    shots, gold = set(range(len(parent.records))), parent.story.gold
    if options.shots:
        shots &= set(map(int, options.shots))
    if options.stress:
        shots = {s for s in shots if gold and options.stress in gold.segments[s].memory_probes}
    if options.failure and session:
        scored = scored_runs([parent], session.info.label).get(parent, {})
        shots &= {f.shot for f in failures(parent, scored) if f.kind == options.failure}
    return sorted(shots)[: options.most]


def _write_effects(session: JudgeSession, parents: Sequence[Run], study: Path) -> dict[str, Any]:
    def compute_effects(runs: Sequence[Run]) -> dict[str, Any]:
        branches = {run: run_branches for run in runs if (run_branches := find_branches(run))}
        scored = scored_runs([*branches, *itertools.chain(*branches.values())], session.info.label)
        return effects(branches, scored, session.info.label)

    require_all_scored(
        [session.score([*parents, *itertools.chain(*map(find_branches, parents))]).stats]
    )
    publish({study / EFFECTS: json_text(compute_effects(find_runs(study)))}, '"effects"')
    inform(f"Wrote {study / EFFECTS}")
    return compute_effects(parents)
