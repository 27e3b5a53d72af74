"""`memreel import`"""

from collections.abc import Sequence
from pathlib import Path

from adapters.foreign.long_videos import Cutting, read_boundaries
from memreel.cli.console import Console, Parser, suggest
from memreel.common.errors import MemreelError
from memreel.ingest.import_clips import Destination, import_clips
from stories import load_stories


def _parser() -> Parser:
    parser = Parser("memreel import", "Import clips generated elsewhere as an ordinary run.")
    add = parser.add_argument
    add("source", type=Path, help="a benchmark run, a folder of clips, or one long video")
    add("--stories", help="as for stories=; several need SOURCE/<id>")
    add("--name", required=True, help="the system's name, which becomes the condition")
    add("--out", type=Path, default=Path("runs/default"))
    add("--seed", type=int, default=2026, help="the seed to pair it with (default: 2026)")
    add("--shots", type=int, help="import only the story's first N")
    add("--numbering", type=int, metavar="N", help="the number in the first clip's name")
    cut = parser.add_mutually_exclusive_group()
    cut.add_argument("--frames-per-shot", type=int, metavar="N")
    cut.add_argument("--boundaries", metavar="LIST|FILE", help="where shots end: 121,242 or 5s,10s")
    add("--latent-frames", action="store_true", help="the cut counts Wan's latent frames")
    add("--overwrite", action="store_true", help="set aside an existing run of that name")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    counts = (n for n in (options.shots, options.frames_per_shot) if n is not None)
    if min(options.seed + 1, *counts, 1) < 1:
        raise MemreelError("--shots and --frames-per-shot must be above 0, and --seed 0 or more.")
    boundaries, in_seconds = (
        read_boundaries(options.boundaries) if options.boundaries else ([], False)
    )
    cutting = Cutting(
        options.numbering, options.frames_per_shot, boundaries, in_seconds, options.latent_frames
    )
    destination = Destination(options.out, options.name, options.seed, options.overwrite)
    stories = load_stories(options.stories) if options.stories else []
    import_clips(options.source, stories, options.shots, cutting, destination, Console())
    has_gold = any(story.gold for story in stories)
    measures = "measures=[identity,quality]" if stories else "measures=[quality]"
    suggest("score", f"out={options.out}", "judge=vlm" if has_gold else measures)
    return 0
