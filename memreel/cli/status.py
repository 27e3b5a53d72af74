"""`memreel status`"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from memreel.cli.console import Parser, note, suggest
from memreel.common.errors import pluralise
from memreel.status import statuses


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel status", "Show which runs are finished, running and failed.")
    parser.add_argument("folder", nargs="?", default="runs/default", metavar="DIR")
    folder = Path(parser.parse_args(arguments).folder.removeprefix("out="))
    rows = statuses(folder)
    width = max(len(row[0]) for row in rows)
    for name, shots, state, detail in rows:
        print(f"{name:<{width}}  {shots:>9}  {state:<8}  {detail}".rstrip())
    totals = Counter(state for _, _, state, _ in rows)
    print(f"{pluralise(len(rows), 'run')}: {', '.join(f'{n} {s}' for s, n in totals.items())}")
    if totals["finished"] == len(rows):
        suggest("score", f"out={folder}")
    elif totals.keys() - {"finished", "running"}:
        note("Next: repeat the rollout command, which resumes and repairs them.")
    return 0
