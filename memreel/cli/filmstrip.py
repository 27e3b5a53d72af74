"""`memreel filmstrip`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.pairing.paired import by_condition
from analysis.report.filmstrip import write_filmstrip
from memreel.cli.console import Parser, listed, note
from memreel.common.errors import MemreelError, short_list
from testbed.branches.branch import find_branches
from testbed.store.find import find_runs

_MAX_SHOTS = 12


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel filmstrip", "Export chosen shots by conditions, for a paper.")
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR")
    add("--shots", type=listed, required=True, metavar="0,5,9", help="counted from 0")
    add("--story", help="required if DIR holds several stories")
    add("--seed", type=int, help="required if DIR holds several seeds")
    add("--conditions", type=listed, metavar="A,B", help="the rows; A:VARIANT is a branch of A")
    add("--out", type=Path, required=True, metavar="FILE.pdf", help="or .png, .svg")
    options = parser.parse_args(arguments)
    if options.out.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise MemreelError("--out must end in .pdf, .png or .svg.")
    if not all(map(str.isdigit, options.shots)) or not 0 < len(options.shots) <= _MAX_SHOTS:
        raise MemreelError(f"--shots takes 1 to {_MAX_SHOTS} shot numbers, such as 0,5,9.")

    conditions = by_condition(find_runs(options.folder))
    cells = sorted({cell for runs in conditions.values() for cell in runs})
    matches = [
        c for c in cells if options.story in (None, c[0]) and options.seed in (None, int(c[1]))
    ]
    if len(matches) != 1:
        choices = short_list(f"{story} (seed {seed})" for story, seed in matches or cells)
        absent = "" if matches else "The study has no such story and seed. "
        raise MemreelError(f"{absent}Choose one story with --story and --seed: {choices}.")
    available = {name: runs[matches[0]] for name, runs in conditions.items() if matches[0] in runs}
    shots = [int(shot) for shot in options.shots]
    rows = options.conditions or list(available)
    if any(":" in row for row in rows):
        for name, run in list(available.items()):
            # If branches share a name, take the latest that starts within these shots.
            available |= {
                f"{name}:{point.variant}": branch
                for branch in find_branches(run)
                if (point := branch.manifest.branch) and point.shot <= max(shots)
            }
    for name in rows:
        if name not in available or max(shots) >= len(available[name].records):
            raise MemreelError(f"Condition {name} has no shot {max(shots)} of this story.")
    note(f"Wrote {write_filmstrip([available[name] for name in rows], shots, options.out)}")
    return 0
