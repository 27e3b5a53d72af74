"""`memreel score`"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from analysis.judges.verdicts import judge_labels
from memreel.cli.console import Console, Parser, note, suggest
from memreel.engine.config import compose_settings, options_of, whole_number
from memreel.engine.launchers import is_one_of_several_ranks, launch, split_launcher_words
from memreel.engine.scoring import (
    Scored,
    Scoring,
    require_all,
    score_batch,
    scoring_setting,
    with_gold,
)
from stories.errors import counted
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
    runs = with_gold(find_runs(out), Console())
    setting = scoring_setting(words, runs, options.config_dir)
    if launcher:
        results = launch(
            partial(score_batch, setting, Console()),
            [run.folder for run in runs],
            launcher,
            out,
            whole_number(setting.config, "runs_per_job", 1, 10**9),
            options.config_dir,
        )
    else:
        results = [
            Scoring(setting, runs, Console()).score(runs, skip_busy=is_one_of_several_ranks())
        ]
    return _conclude(results, runs, out)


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
    require_all(tallies)
    suggest("analyze", out, *(["--judge", label] if len(judge_labels(runs)) > 1 else []))
    return 0
