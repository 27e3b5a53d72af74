"""`memreel score`"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from analysis.judges.verdicts import judge_labels
from stories.errors import MemreelError
from testbed.cli.config import compose_settings, options_of
from testbed.cli.console import Parser, counted, note, suggest
from testbed.cli.engines import is_one_of_several_ranks, launch, split_launcher_words
from testbed.cli.score_jobs import Scored, Scoring, score_folder
from testbed.run import Run, find_runs


def _parser() -> Parser:
    parser = Parser(
        "memreel score",
        "Judge every run under out=. Repeating the command resumes it.",
        epilog=f"""settings:
  out=runs/default
  judge=       {", ".join(options_of("judge"))} (default: the one that fits the runs)
  questions=   paper, strict
  measures=    [views,identity,same_entity,quality,lpips,aesthetics]

examples:
  memreel score out=runs/default
  memreel score out=runs/default judge=vlm judge.url=http://localhost:8000/v1
  memreel score out=runs/default judge=answers judge.path=labels.csv""",
    )
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    words, launcher = split_launcher_words(
        [w if "=" in w else f"out={w}" for w in options.settings]
    )
    (setting,) = compose_settings(words, config_dir=options.config_dir)
    out = Path(str(setting.config["out"])).expanduser()
    runs = _with_gold(find_runs(out))
    if not (setting.overrides_key("judge") or setting.overrides_key("stack")):
        words = [f"judge={_fitting_judge(runs)}", *words]
        (setting,) = compose_settings(words, config_dir=options.config_dir)
    if launcher:
        results = launch(
            partial(score_folder, setting),
            [run.folder for run in runs],
            launcher,
            out,
            options.config_dir,
        )
    else:
        results = [Scoring(setting, runs).score(runs, skip_busy=is_one_of_several_ranks())]
    return _conclude(results, runs, out)


def _with_gold(runs: Sequence[Run]) -> list[Run]:
    scorable = [run for run in runs if run.story.gold]
    if not scorable:
        raise MemreelError(
            "These stories have no gold to score against. `memreel report` shows them."
        )
    if len(scorable) < len(runs):
        note(f"Skipping {counted(len(runs) - len(scorable), 'run')} without gold.")
    return scorable


def _fitting_judge(runs: Sequence[Run]) -> str:
    """The judge of the stack that made the runs. Films default to the one that needs no model."""
    chosen = {run.manifest.config.get("judge", "exact") for run in runs}
    if chosen == {"exact"} and all(run.story.is_film for run in runs):
        return "timeline"
    if len(chosen) > 1:
        raise MemreelError(
            f"These runs expect different judges. Choose: judge={'|'.join(sorted(chosen))}."
        )
    return str(chosen.pop())


def _conclude(results: Sequence[Scored], runs: Sequence[Run], out: Path) -> int:
    for remark in dict.fromkeys(remark for result in results for remark in result.remarks):
        note(f"note: {remark}")
    label = max(result.label for result in results)
    tallies = [result.tally for result in results]
    done = f"{sum(t.judged for t in tallies):,} judged, {sum(t.reused for t in tallies):,} reused"
    if unparsable := sum(tally.unparsable for tally in tallies):
        done += f", {unparsable:,} unparsable"
    if label:
        note(f"Wrote verdicts/{label}.jsonl in {counted(len(runs), 'run')} under {out}: {done}")
    if unscored := [problem for tally in tallies for problem in tally.unscored]:
        raise MemreelError(
            f"{len(unscored):,} left unscored, the first: {unscored[0].rstrip('.')}. "
            "Repeat the command once that is fixed."
        )
    suggest("analyze", out, *(["--judge", label] if len(judge_labels(runs)) > 1 else []))
    return 0
