"""`memreel revisit`"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from analysis.revisit import measuring
from analysis.revisit.leaderboard import leaderboard, leaderboard_tables
from analysis.revisit.loop.case import LoopCase, find_videos
from analysis.revisit.loop.metrics import METRICS as LOOP_METRICS
from analysis.revisit.loop.summaries import write_summaries
from analysis.revisit.memobench import columns, files
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.layout import SPLITS, Layout
from analysis.revisit.memobench.metrics import ALIASES, METRICS
from analysis.revisit.results import RESULTS, ModelResults, find_results, read_results
from analysis.tables.formats import markdown
from stories.errors import MemreelError, some
from stories.sheets import sheet_text
from testbed.cli.console import Parser, counted, listed, note, progress, suggest
from testbed.cli.revisit_models import RevisitModels
from testbed.files import write_json, write_text

_REASONS_SHOWN = 3


def _measuring_parser(suite: str, description: str, metrics: Iterable[Any]) -> Parser:
    names = ", ".join(metric.name for metric in metrics)
    parser = Parser(f"memreel revisit {suite}", f"{description} Repeating the command resumes it.")
    parser.add_argument("--metrics", type=listed, default=[], help=f"default: all of {names}")
    parser.add_argument("--name", help="the model's name (default: its folder's)")
    return parser


def main(arguments: Sequence[str]) -> int:
    commands = {"memobench": _memobench, "loop": _loop, "leaderboard": _leaderboard}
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
    gates = ("memory_return_gate", "memory_return_gate_strict")
    if away := [clip.id for clip in results.clips if 0 in map(clip.values.get, gates)]:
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
    with progress(count, name, "clip") as bar:
        clips = measuring.measure(cases, metrics, asked, models, folder, bar.update)
    facts = {"revision": measuring.REVISION, "backbones": models.used}
    return ModelResults(suite=suite, model=name, ranked=[], clips=clips, **facts)


def _conclude(
    results: ModelResults, folder: Path, out: Path, named: Sequence[measuring.Metric[Any]]
) -> int:
    """Models that cannot be had fail the command only if their metrics were asked for by name."""
    write_json(folder / RESULTS, results.model_dump())
    _print(leaderboard([results]))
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


def _leaderboard(arguments: Sequence[str]) -> int:
    parser = Parser("memreel revisit leaderboard", "Compare models, with coverage and intervals.")
    add = parser.add_argument
    add("results", nargs="*", type=Path, metavar="FILE.csv|DIR", help="or a folder above them")
    for flag in ("eval", "ors", "vqa"):
        add(
            f"--{flag}", f"--{flag}-dir", type=Path, metavar="DIR", help="in MemoBench's own layout"
        )
    add("--baseline", help="the model to compare with (default: the first)")
    add("--out", type=Path, metavar="FILE.csv", help="the means, with a row per model")
    add("--json", type=Path, metavar="FILE", help="frozen results, for `memreel tables`")
    options = parser.parse_intermixed_args(arguments)
    models = [model for path in dict.fromkeys(options.results) for model in _read(path)]
    models += files.read_folders(options.eval, options.ors, options.vqa)
    if not models:
        raise MemreelError(
            "No results were found. Give what `memreel revisit` wrote, or --eval DIR."
        )
    for target in (options.out, options.json):
        if target and target.resolve() in (path.resolve() for path in options.results):
            raise MemreelError(f"{target} is one of the inputs. Choose another file to write.")
    document = leaderboard(models, options.baseline)
    _print(document)
    if options.out:
        point, coverage = document["point"], document["coverage"]
        names = list(next(iter(point.values())))
        header = ["Model", *names, "Clips", *(f"{name} clips" for name in names)]
        rows = [[m, *point[m].values(), document["n_clips"], *coverage[m].values()] for m in point]
        write_text(options.out, sheet_text([header, *rows]))
        note(f"Wrote {options.out}")
    if options.json:
        write_json(options.json, document)
        note(f"Wrote {options.json}")
        suggest("tables", options.json)
    return 0


def _read(path: Path) -> list[ModelResults]:
    if path.is_dir():
        ours = [read_results(found) for found in find_results(path)]
        return ours or files.read_folders(path, path, path)
    if path.suffix.lower() != ".csv":
        return [read_results(path)]
    # The CSV is what counts, since it may have been edited; only the name comes from beside it.
    beside = path.with_name(f"{path.stem}_files") / RESULTS
    is_published = path.name.startswith("eval_")
    name = path.resolve().parent.name if is_published else path.stem
    return [files.read_eval(path, read_results(beside).model if beside.exists() else name)]


def _print(document: dict[str, Any]) -> None:
    for heading, table in leaderboard_tables(document).items():
        print(f"{heading}\n\n{markdown(table, 3)}")
