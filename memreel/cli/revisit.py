"""`memreel revisit`"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from analysis.revisit import measuring
from analysis.revisit.leaderboard import leaderboard
from analysis.revisit.loop.case import LoopCase, find_videos
from analysis.revisit.loop.metrics import METRICS as LOOP_METRICS
from analysis.revisit.loop.summaries import write_summaries
from analysis.revisit.memobench import columns, files
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.layout import SPLITS, Layout
from analysis.revisit.memobench.metrics import ALIASES, METRICS
from analysis.revisit.results import RESULTS, ModelResults, read_results
from memreel.cli import revisit_leaderboard
from memreel.cli.console import Console, Parser, listed, note, suggest
from memreel.engine.revisit_models import RevisitModels
from stories.errors import MemreelError, counted, some
from testbed.files import write_json, write_text

_REASONS_SHOWN = 3


def _measuring_parser(suite: str, description: str, metrics: Iterable[Any]) -> Parser:
    names = ", ".join(metric.name for metric in metrics)
    parser = Parser(f"memreel revisit {suite}", f"{description} Repeating the command resumes it.")
    parser.add_argument("--metrics", type=listed, default=[], help=f"default: all of {names}")
    parser.add_argument("--name", help="the model's name (default: its folder's)")
    return parser


def main(arguments: Sequence[str]) -> int:
    commands = {"memobench": _memobench, "loop": _loop, "leaderboard": revisit_leaderboard.main}
    parser = Parser("memreel revisit", "Does a model remember what the camera comes back to?")
    parser.add_argument("suite", choices=list(commands), help="each has its own --help")
    return commands[parser.parse_args(arguments[:1]).suite](arguments[1:])


def _memobench(arguments: Sequence[str]) -> int:
    parser = _measuring_parser("memobench", "Score one model's clips on MemoBench.", METRICS)
    add = parser.add_argument
    add(
        "settings", nargs="*", metavar="KEY=VALUE", help="such as device=cuda or models.vlm.url=URL"
    )
    add("--data", type=Path, required=True, help="MemoBench's data folder")
    add("--generated", type=Path, required=True, metavar="OUTPUT/MODEL")
    add("--out", type=Path, required=True, metavar="FILE.csv")
    add("--split", type=str.lower, choices=(*SPLITS, "both"), help="default: those generated")
    add("--poses", type=Path, metavar="DIR", help="estimated poses, as <id>.npy or <id>.npz")
    add("--prompts", type=Path, metavar="FILE.csv", help="for ImageReward")
    add("--answers", type=Path, metavar="DIR", help="VQA answers as <id>.json, instead of a server")
    options = parser.parse_intermixed_args(arguments)
    if options.out.suffix.lower() != ".csv" or options.out.is_dir():
        raise MemreelError("--out must name a .csv file.")
    names = [name for word in options.metrics for name in ALIASES.get(word.lower(), (word,))]
    asked = measuring.chosen(METRICS, names)
    layout = Layout(
        options.data, options.generated, options.poses, options.prompts, options.answers
    )
    splits = {None: (), "both": SPLITS}.get(options.split, (options.split,))
    clips = {clip.id: clip for clip in layout.clips(splits)}
    for remark in layout.notes:
        note(f"note: {remark}")

    folder = options.out.with_name(f"{options.out.stem}_files")
    cases = map(ClipCase, clips.values())
    results = _measure("memobench", options, options.generated, cases, len(clips), asked, folder)
    for clip in results.clips:
        clip.values = columns.with_derived(clip.values)
    results.ranked = columns.ranked(column for clip in results.clips for column in clip.values)
    write_text(options.out, files.eval_text(results, clips))
    files.write_for_leaderboard(results, clips, folder / "leaderboard" / results.model)
    return _conclude(results, folder, options.out, asked if options.metrics else [])


def _loop(arguments: Sequence[str]) -> int:
    parser = _measuring_parser(
        "loop", "Score closed camera paths as WorldAtlas does.", LOOP_METRICS
    )
    add = parser.add_argument
    add("videos", type=Path, metavar="VIDEOS", help="a video or a folder, with ViPE's files beside")
    add("settings", nargs="*", metavar="KEY=VALUE", help="such as device=cuda")
    add("--out", type=Path, required=True, metavar="DIR")
    options = parser.parse_intermixed_args(arguments)
    asked, videos = measuring.chosen(LOOP_METRICS, options.metrics), find_videos(options.videos)
    cases = (LoopCase(name, path) for name, path in videos.items())
    results = _measure("loop", options, options.videos, cases, len(videos), asked, options.out)
    results.ranked = list(results.clips[0].values)
    write_summaries(results, options.out)
    if away := [clip.id for clip in results.clips if clip.never_returns]:
        note(f"warning: the camera does not leave and return in {some(away)}")
    return _conclude(results, options.out, options.out, asked if options.metrics else [])


def _measure(
    suite: str,
    options: argparse.Namespace,
    source: Path,
    cases: Iterable[Any],
    count: int,
    asked: Sequence[measuring.Metric[Any]],
    folder: Path,
) -> ModelResults:
    name = options.name or source.resolve().name
    if Path(name).name != name or name.startswith("."):
        raise MemreelError(f"{name!r} cannot name a folder. Give another --name.")
    if (folder / RESULTS).exists():
        earlier = read_results(folder / RESULTS)
        if (earlier.suite, earlier.model) != (suite, name):
            raise MemreelError(
                f"{folder} holds {earlier.model}'s {earlier.suite} results. Choose another --out."
            )
    models = RevisitModels(options.settings)
    metrics: Any = METRICS if suite == "memobench" else LOOP_METRICS
    with Console().progress(count, name, "clip") as step:
        clips = measuring.measure(cases, metrics, asked, models, folder, step)
    facts: dict[str, Any] = {"revision": measuring.REVISION, "backbones": models.used}
    return ModelResults(suite=suite, model=name, ranked=[], clips=clips, **facts)


def _conclude(
    results: ModelResults, folder: Path, out: Path, named: Sequence[measuring.Metric[Any]]
) -> int:
    """Models that cannot be had fail the command only if their metrics were asked for by name."""
    write_json(folder / RESULTS, results.model_dump())
    revisit_leaderboard.show(leaderboard([results]))
    reasons = results.reasons()
    for metric in dict.fromkeys(metric for metric, _, _ in reasons):
        for _, why, clips in [reason for reason in reasons if reason[0] == metric][:_REASONS_SHOWN]:
            note(f"missing: {metric}, for {counted(clips, 'clip')}: {why}")
    broken = [clip for clip in results.clips if clip.error]
    for clip in broken[:_REASONS_SHOWN]:
        note(f"error: {clip.id}: {clip.error}")
    if broken:
        note(f"{len(broken)} of {counted(len(results.clips), 'clip')} failed, and have empty rows.")
    note(f"Wrote {out}")
    suggest("report", out.parent)
    lacking = any(metric.name in clip.failed for clip in results.clips for metric in named)
    return int(bool(broken) or lacking)
