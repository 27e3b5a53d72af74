"""`memreel revisit`"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from analysis.rates.metrics import MEMREEL, PAPER
from analysis.revisit import compute
from analysis.revisit.leaderboard import leaderboard, leaderboard_tables
from analysis.revisit.loop.metrics import METRICS as LOOP_METRICS
from analysis.revisit.memobench.layout import Layout
from analysis.revisit.memobench.metrics import METRICS
from analysis.revisit.results import ModelResults
from memreel.cli import revisit_leaderboard
from memreel.cli.console import Console, Parser, listed, note, show, suggest
from memreel.common.errors import MemreelError
from memreel.config.overrides import parse_words
from memreel.revisit.models import RevisitModels
from memreel.revisit.suites import DEFAULT_WORKERS, RevisitRunner, report_missing
from stories.readers.memobench import SPLITS


def _suite_parser(suite: str, description: str, metrics: Iterable[Any]) -> Parser:
    names = ", ".join(metric.name for metric in metrics)
    parser = Parser(f"memreel revisit {suite}", f"{description} Repeating the command resumes it.")
    parser.add_argument("--metrics", type=listed, default=[], help=f"default: all of {names}")
    parser.add_argument("--name", help="the model's name (default: its folder's)")
    parser.add_argument(
        "--workers",
        type=int,
        default=DEFAULT_WORKERS,
        metavar="N",
        help="clips measured at once (default: the cores, up to 4)",
    )
    return parser


def main(arguments: Sequence[str]) -> int:
    commands = {
        "memobench": _run_memobench,
        "loop": _run_loop,
        "leaderboard": revisit_leaderboard.main,
    }
    parser = Parser("memreel revisit", "Does a model remember what the camera comes back to?")
    parser.add_argument("suite", choices=list(commands), help="each has its own --help")
    return commands[parser.parse_args(arguments[:1]).suite](arguments[1:])


def _run_memobench(arguments: Sequence[str]) -> int:
    parser = _suite_parser("memobench", "Score one model's clips on MemoBench.", METRICS)
    add = parser.add_argument
    add(
        "settings", nargs="*", metavar="KEY=VALUE", help="such as device=cuda or models.vlm.url=URL"
    )
    add("--data", type=Path, required=True, help="MemoBench's data folder")
    add("--generated", type=Path, required=True, metavar="OUTPUT/MODEL")
    add("--out", type=Path, required=True, metavar="FILE.csv")
    add("--split", type=str.lower, choices=(*SPLITS, "both"), help="default: those generated")
    add(
        "--poses",
        type=Path,
        metavar="DIR",
        help="estimated poses, as <id>.npy or .npz, or ViPE's output",
    )
    add("--prompts", type=Path, metavar="FILE.csv", help="for ImageReward")
    add("--answers", type=Path, metavar="DIR", help="VQA answers as <id>.json, instead of a server")
    options = parser.parse_intermixed_args(arguments)
    layout = Layout(
        options.data, options.generated, options.poses, options.prompts, options.answers
    )
    splits = {None: (), "both": SPLITS}.get(options.split, (options.split,))
    runner = _build_runner(options, options.generated)
    return _print_results(*runner.memobench(layout, splits, options.out), options)


def _build_runner(options: argparse.Namespace, source: Path) -> RevisitRunner:
    if options.workers < 1:
        raise MemreelError("--workers must be 1 or more.")
    name = options.name or source.resolve().name
    models = RevisitModels(parse_words(options.settings))
    return RevisitRunner(name, options.metrics, models, Console(), options.workers)


def _run_loop(arguments: Sequence[str]) -> int:
    parser = _suite_parser("loop", "Score closed camera paths as WorldAtlas does.", LOOP_METRICS)
    add = parser.add_argument
    add("videos", type=Path, metavar="VIDEOS", help="a video or a folder, next to ViPE's output")
    add("settings", nargs="*", metavar="KEY=VALUE", help="such as device=cuda")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--protocol", choices=(MEMREEL, PAPER), default=MEMREEL, help="paper: as published")
    options = parser.parse_intermixed_args(arguments)
    runner = _build_runner(options, options.videos)
    return _print_results(*runner.loop(options.videos, options.out, options.protocol), options)


def _print_results(
    results: ModelResults,
    requested: Sequence[compute.RevisitMetric[Any]],
    options: argparse.Namespace,
) -> int:
    """Print the results. A missing model fails the command only if its metric was named."""
    out, explicit = options.out, requested if options.metrics else []
    show(
        leaderboard_tables(leaderboard([results], protocol=vars(options).get("protocol", MEMREEL)))
    )
    report_missing(results.clips)
    note(f"Wrote {out}")
    suggest("report", out.parent)
    has_failures = any(metric.name in clip.failed for clip in results.clips for metric in explicit)
    return int(any(clip.error for clip in results.clips) or has_failures)
