"""`memreel system`"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adapters.foreign.systems import PRESETS, System, get_preset
from memreel.cli.console import Console, Parser, suggest
from memreel.common.errors import MemreelError
from memreel.ingest.import_clips import Destination
from memreel.ingest.systems import run_system
from stories import load_stories


def _parser() -> Parser:
    parser = Parser("memreel system", "Run stories through your checkout of a released system.")
    add = parser.add_argument
    add("system", metavar="|".join(PRESETS))
    add("settings", nargs="*", metavar="KEY=VALUE", help="on top of the system's own config")
    add("--checkout", type=Path, required=True, metavar="DIR")
    add("--python", required=True, help="its environment's interpreter")
    add("--stories", required=True, help="as for stories=")
    add("--out", type=Path, default=Path("runs/default"))
    add("--name", help="the condition's name (default: the system's)")
    add("--seed", type=int, default=2026)
    add("--shots", type=int, help="only each story's first N")
    add("--latent-frames", type=int, default=21, metavar="N", help="per shot (default: 21)")
    add("--config", metavar="FILE", help="instead of the checkout's default config")
    add("--any-length", action="store_true", help="the checkout has no limit on a story's length")
    add("--overwrite", action="store_true", help="set aside an existing run of that name")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    if options.seed < 0 or (options.shots is not None and options.shots < 1):
        raise MemreelError("--shots must be above 0, and --seed 0 or more.")
    preset = get_preset(options.system)
    if options.config:
        preset = replace(preset, config=str(Path(options.config).absolute()))
    system = System(
        preset,
        options.checkout,
        options.python,
        options.latent_frames,
        options.settings,
        options.any_length,
    )
    destination = Destination(
        options.out, options.name or options.system, options.seed, options.overwrite
    )
    run_system(system, load_stories(options.stories), options.shots, destination, Console())
    suggest("score", f"out={options.out}", "judge=vlm")
    return 0
