"""`memreel score`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.judges.verdicts import judge_labels, judges_of, sample_labels
from memreel.cli.console import Console, Parser, suggest
from memreel.common.command import user_path
from memreel.config.compose import compose_one, options_of
from memreel.config.overrides import parse_words
from memreel.revisit.score_runs import is_revisit_setting
from memreel.scoring.score import score_study
from testbed import find_runs
from testbed.branches.branch import study_of


def _parser() -> Parser:
    parser = Parser(
        "memreel score",
        "Judge every run under out=. Repeating the command resumes it.",
        epilog=f"""settings:
  out=runs/default
  judge=       {", ".join(options_of("judge"))} (default: the one that fits the runs)
  questions=   strict, paper (default: strict, unless the study was scored with paper)
  measures=    [views,identity,same_entity,quality,lpips,aesthetics]
  random_weights=true  rehearse a local judge at full size, without a download
  metrics=     for stories that follow a camera, such as [gate,revisit_fidelity]

examples:
  memreel score out=runs/default
  memreel score out=runs/default judge=local_vlm judge.model=Qwen/Qwen3-VL-4B-Instruct
  memreel score out=runs/default judge=vlm judge.url=http://localhost:8000/v1
  memreel score out=runs/default judge=answers judge.path=labels.csv""",
    )
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    axes = parse_words(word if "=" in word else f"out={word}" for word in options.settings)
    # Judge and revisit settings may only be valid once the runs have determined the judge.
    early_axes = [
        a for a in axes if not (a.key.startswith(("judge.", "hydra")) or is_revisit_setting(a))
    ]
    point = compose_one(early_axes, options.config_dir)
    out = user_path(str(point.config["out"]))
    label = score_study(out, axes, Console(), options.config_dir)
    suggest(*_next_command(out, label))
    return 0


def _next_command(out: Path, label: str) -> list[object]:
    samples = sample_labels(runs := find_runs(out))
    full_labels = [other for other in judge_labels(runs) if other not in samples]
    if label in samples and not full_labels:
        return ["score", f"out={out}"]
    if label in samples:
        latest = [
            judge.label for judge in judges_of(study_of(runs[0])) if judge.label in full_labels
        ]
        label, samples = (latest or full_labels)[-1], [label]
    judge = ["--judge", label] if label and full_labels[1:] else []
    correction = (
        ["--correct-with", samples[0], "--save"] if len(samples) == 1 and full_labels else []
    )
    return ["analyze", out, *judge, *correction]
