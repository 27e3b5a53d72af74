"""`memreel branch`"""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path

from analysis.causes.effects import EFFECTS, effect_tables, effects
from analysis.causes.failures import FAILURES, failures
from analysis.rates.scored import scored_runs
from analysis.tables.formats import markdown
from memreel.cli.console import Console, Parser, listed, note, suggest
from memreel.engine.branching import Brancher, Request, check_changes, plan_branches
from memreel.engine.scoring import Scoring, require_all, scoring_setting
from stories.errors import MemreelError, counted, some
from testbed import Run, find_runs
from testbed.branches import BRANCHES, find_branches, study_of
from testbed.files import write_json
from testbed.variants import parsed_pick


def _parser() -> Parser:
    parser = Parser(
        "memreel branch",
        "Render chosen shots again with the same history, prompt and seed, and other references.",
        epilog="""--references:
  none           no references
  leave_one_out  without each reference in turn
  each_alone     with each reference by itself
  swap           as many as before, at random from other shots
  policy:NAME    that memory's pick from the same history
  swap:NAME      the same, but exactly as many as before
  same           unchanged

examples:
  memreel branch runs/default --conditions seg_dino_b3 --failure returned --references none,swap
  memreel branch runs/default/seg_dino_b3/last_ferry --shots 14 --pick 9@2.5 --onward 3""",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a study, or any folder in it")
    add("settings", nargs="*", metavar="KEY=VALUE", help="such as judge=vlm or device=cuda:1")
    add("--conditions", type=listed, metavar="A,B", help="only these")
    add("--shots", type=listed, metavar="3,9", help="by index, counted from 0")
    add("--stress", help="by the gold's tag, such as reference_indirect")
    add("--failure", choices=FAILURES, help="by what went wrong in them")
    add("--most", type=int, metavar="N", help="at most the first N chosen shots of each run")
    add("--references", type=listed, metavar="A,B", help="see below (default: none,leave_one_out)")
    add("--pick", metavar="SHOT@SECONDS,...", help="your own; add :L:T:R:B for a crop")
    add(
        "--onward", type=int, default=0, metavar="N", help="go on for N shots with the run's memory"
    )
    add("--dry-run", action="store_true", help="only count the shots that it would render")
    add("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    _check(options)
    parents = _parents(options)
    policy_words = [word for word in options.settings if word.lstrip("+").startswith("memory.")]
    words = [word for word in options.settings if word not in policy_words]
    setting = scoring_setting(["measures=[]", *words], parents, options.config_dir)
    changes = options.references or ([] if options.pick else ["none", "leave_one_out"])
    check_changes(changes)
    pick = parsed_pick(options.pick) if options.pick else []
    request = Request(changes, pick, options.onward, setting, policy_words, options.config_dir)

    judged = [parent for parent in parents if parent.story.gold]
    scoring = Scoring(setting, judged, Console()) if judged else None
    if scoring and options.failure:
        require_all([scoring.score(judged).tally])
    chosen = {parent: _shots(parent, options, scoring) for parent in parents}
    plans = {p: plan_branches(p, shots, request) for p, shots in chosen.items() if shots}
    plans = {parent: planned for parent, planned in plans.items() if planned}
    if not plans:
        raise MemreelError("No chosen shot has references that this would change. Choose others.")
    total = sum(map(len, plans.values()))
    renders = counted((total + len(plans)) * (1 + options.onward), "shot")
    note(f"{counted(len(plans), 'run')}, branches: {total:,}; with controls up to {renders}")
    if options.dry_run:
        return 0
    with Console().progress(total, "branches", "branch") as step:
        for parent, planned in plans.items():
            Brancher(parent, request, Console()).render(planned, step)

    study = study_of(parents[0])
    if scoring:
        _compare(scoring, [parent for parent in plans if parent.story.gold])
    note(f"Wrote the branches under {study / BRANCHES}")
    suggest("report", study)
    return 0


def _check(options: argparse.Namespace) -> None:
    if not (options.shots or options.stress or options.failure):
        raise MemreelError("Choose shots with --shots, --stress or --failure.")
    if not all(map(str.isdigit, options.shots or ())):
        raise MemreelError("--shots takes shot numbers, such as 0,5,9.")
    if options.onward < 0 or (options.most is not None and options.most < 1):
        raise MemreelError("--onward cannot be negative, and --most must be at least 1.")


def _parents(options: argparse.Namespace) -> list[Run]:
    runs = find_runs(options.folder)
    known = sorted({run.manifest.condition for run in runs})
    for name in set(options.conditions or ()) - set(known):
        raise MemreelError(f"There is no condition {name}. Use {some(known, 12)}.")
    runs = [run for run in runs if run.manifest.condition in (options.conditions or known)]
    runs = [run for run in runs if not (run.story.is_film or run.manifest.imported)]
    if not runs:
        raise MemreelError("Films and imported clips have no generator to render them again.")
    if (last := max(map(int, options.shots or [0]))) >= max(len(run.records) for run in runs):
        raise MemreelError(f"No run here has a shot {last}. Shots count from 0.")
    golds = [run.story.gold for run in runs if run.story.gold]
    stresses = sorted({tag for gold in golds for s in gold.segments for tag in s.memory_probes})
    if (options.stress or options.failure) and not golds:
        raise MemreelError("These stories have no gold. Choose shots with --shots.")
    if options.stress and options.stress not in stresses:
        raise MemreelError(f"No shot has the stress {options.stress}. Use {', '.join(stresses)}.")
    return runs


def _shots(parent: Run, options: argparse.Namespace, scoring: Scoring | None) -> list[int]:
    """Those that meet every criterion given."""
    shots, gold = set(range(len(parent.records))), parent.story.gold
    if options.shots:
        shots &= set(map(int, options.shots))
    if options.stress:
        shots = {s for s in shots if gold and options.stress in gold.segments[s].memory_probes}
    if options.failure and scoring:
        scored = scored_runs([parent], scoring.info.label).get(parent, {})
        shots &= {f.shot for f in failures(parent, scored) if f.kind == options.failure}
    return sorted(shots)[: options.most]


def _compare(scoring: Scoring, parents: Sequence[Run]) -> None:
    branches = {parent: find_branches(parent) for parent in parents}
    runs = [*parents, *itertools.chain(*branches.values())]
    require_all([scoring.score(runs).tally])
    document = effects(branches, scored_runs(runs, scoring.info.label), scoring.info.label)
    for heading, table in effect_tables(document).items():
        print(f"{heading}\n\n{markdown(table, 3)}")
    # Beside the runs, never inside one.
    target = study_of(parents[0]) / EFFECTS
    everyone = {run: found for run in find_runs(target.parent) if (found := find_branches(run))}
    scored = scored_runs([*everyone, *itertools.chain(*everyone.values())], scoring.info.label)
    write_json(target, effects(everyone, scored, scoring.info.label))
    note(f"Wrote {target}")
