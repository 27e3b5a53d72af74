"""`memreel system`"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adapters.foreign.systems import PRESETS, System, preset_of
from memreel.cli.console import Console, Parser, suggest
from memreel.common.errors import MemreelError
from memreel.ingest.import_clips import Destination
from memreel.ingest.systems import run_system
from stories import load_stories


def _parser() -> Parser:
    parser = Parser("memreel system", "Play stories through your checkout of a released system.")
    add = parser.add_argument
    add("system", metavar="|".join(PRESETS))
    add("settings", nargs="*", metavar="KEY=VALUE", help="on top of the system's own config")
    add("--checkout", type=Path, required=True, metavar="DIR")
    add("--python", required=True, help="its environment's interpreter")
    add("--stories", required=True, help="as for stories=")
    add("--out", type=Path, default=Path("runs/default"))
    add("--name", help="of the condition (default: the system's)")
    add("--seed", type=int, default=2026)
    add("--shots", type=int, help="only each story's first N")
    add("--latent-frames", type=int, default=21, metavar="N", help="in a shot (default: 21)")
    add("--config", metavar="FILE", help="instead of the checkout's usual one")
    add("--any-length", action="store_true", help="the checkout has no limit on a story's length")
    add("--overwrite", action="store_true", help="set aside another run of that name")
    return parser


def main(arguments: Sequence[str]) -> int:
    given = _parser().parse_intermixed_args(arguments)
    if given.seed < 0 or (given.shots is not None and given.shots < 1):
        raise MemreelError("--shots must be above 0, and --seed not below.")
    preset = preset_of(given.system)
    if given.config:
        preset = replace(preset, config=str(Path(given.config).absolute()))
    system = System(
        preset, given.checkout, given.python, given.latent_frames, given.settings, given.any_length
    )
    to = Destination(given.out, given.name or given.system, given.seed, given.overwrite)
    run_system(system, load_stories(given.stories), given.shots, to, Console())
    suggest("score", f"out={given.out}", "judge=vlm")
    return 0
