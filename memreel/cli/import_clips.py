"""`memreel import`"""

import re
from collections.abc import Sequence
from pathlib import Path

from adapters.foreign_runs import Cutting
from memreel.cli.console import Console, Parser, suggest
from memreel.engine.importing import Destination, import_clips
from stories import load_stories
from stories.errors import MemreelError
from stories.textfiles import read_text


def _parser() -> Parser:
    parser = Parser("memreel import", "Bring in clips made elsewhere, as a run like any other.")
    add = parser.add_argument
    add("source", type=Path, help="a benchmark run, a folder of clips, or one long video")
    add("--stories", "--story", required=True, help="as for stories=; several need SOURCE/<id>")
    add("--name", required=True, help="the system's name, which becomes the condition")
    add("--out", type=Path, default=Path("runs/default"))
    add("--seed", type=int, default=2026, help="the seed to pair it with (default: 2026)")
    add("--shots", type=int, help="import only the story's first N")
    add("--numbering", type=int, choices=(0, 1), help="the number in the first clip's name")
    cut = parser.add_mutually_exclusive_group()
    cut.add_argument("--frames-per-shot", type=int, metavar="N")
    cut.add_argument("--boundaries", metavar="LIST|FILE", help="where shots end: 121,242 or 5s,10s")
    add("--overwrite", action="store_true", help="set aside another run of that name")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    if min(options.shots or 1, options.frames_per_shot or 1, options.seed + 1) < 1:
        raise MemreelError("--shots and --frames-per-shot must be above 0, and --seed not below.")
    cutting = Cutting(options.numbering, options.frames_per_shot, *_boundaries(options.boundaries))
    to = Destination(options.out, options.name, options.seed, options.overwrite)
    import_clips(
        options.source, load_stories(options.stories), options.shots, cutting, to, Console()
    )
    suggest("score", f"out={options.out}", "judge=vlm")
    return 0


def _boundaries(given: str | None) -> tuple[list[float], bool]:
    if not given:
        return [], False
    is_file = len(given) < 255 and Path(given).is_file()
    words = re.findall(r"[^\s,;\[\]]+", read_text(Path(given)) if is_file else given)
    for pattern, in_seconds in ((r"\d+", False), (r"0|\d+(\.\d+)?s", True)):
        if words and all(re.fullmatch(pattern, word) for word in words):
            return [float(word.removesuffix("s")) for word in words], in_seconds
    raise MemreelError("--boundaries takes frame numbers (121,242) or seconds (5.04s,10.08s).")
