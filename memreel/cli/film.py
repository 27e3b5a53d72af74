"""`memreel film`"""

from collections.abc import Sequence
from pathlib import Path

from memreel.cli.console import Parser, note
from memreel.common.errors import short_list
from memreel.common.log import tracked
from testbed import find_runs
from testbed.store.writer import join_film


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel film", "Join each run's clips into its film.mp4.")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study, or any folder in it")
    runs = find_runs(parser.parse_args(arguments).folder)
    films = {run: join_film(run) for run in tracked(runs, "Joining films")}
    for run, film in films.items():
        if film:
            note(f"Wrote {film}")
        elif damaged := run.damaged_clips:
            note(
                f"error: {run} has damaged clips, of shots {short_list(damaged)}. Repeat "
                "its rollout."
            )
        else:
            note(f"error: {run} has no clips, or they differ in size or length.")
    return int(None in films.values())
