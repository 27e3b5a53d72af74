"""`memreel score`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.judges.verdicts import judge_labels
from memreel.cli.console import Console, Parser, suggest
from memreel.engine.config import compose_settings, options_of
from memreel.engine.scoring import score_study
from testbed import find_runs


def _parser() -> Parser:
    parser = Parser(
        "memreel score",
        "Judge every run under out=. Repeating the command resumes it.",
        epilog=f"""settings:
  out=runs/default
  judge=       {", ".join(options_of("judge"))} (default: the one that fits the runs)
  questions=   strict, paper (default: strict, unless the study was scored with paper)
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
    words = [word if "=" in word else f"out={word}" for word in options.settings]
    # The other words may only make sense once the runs have named their judge.
    early = [word for word in words if not word.lstrip("+~").startswith(("judge.", "hydra"))]
    (setting,) = compose_settings(early, config_dir=options.config_dir)
    out = Path(str(setting.config["out"])).expanduser()
    label = score_study(out, words, Console(), options.config_dir)
    suggest("analyze", out, *(["--judge", label] if len(judge_labels(find_runs(out))) > 1 else []))
    return 0
