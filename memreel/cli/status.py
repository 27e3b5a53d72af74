"""`memreel status`"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from analysis.judges.verdicts import judge_labels
from memreel.cli.console import Parser, note, suggest
from stories.errors import counted
from testbed.files import read_lines
from testbed.lock import holder
from testbed.run import FAILURES, Run, find_runs


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel status", "Show which runs are finished, running and failed.")
    parser.add_argument("folder", nargs="?", default="runs/default", metavar="DIR")
    folder = Path(parser.parse_args(arguments).folder.removeprefix("out="))
    runs = find_runs(folder)
    states = [_state(run) for run in runs]
    width = max(len(repr(run)) for run in runs)
    for run, (state, detail) in zip(runs, states, strict=True):
        shots = f"{len(run.records)}/{run.manifest.shots_planned}"
        if run.manifest.generator_title != run.manifest.generator:
            detail = f"{run.manifest.generator_title}  {detail}"
        print(f"{run!r:<{width}}  {shots:>9}  {state:<8}  {detail}".rstrip())
    totals = Counter(state for state, _ in states)
    print(
        f"{counted(len(runs), 'run')}: {', '.join(f'{n} {state}' for state, n in totals.items())}"
    )
    if totals["finished"] == len(runs):
        suggest("score", f"out={folder}")
    elif totals["failed"] or totals["stopped"]:
        note("Next: repeat the rollout command, which resumes them.")
    return 0


def _state(run: Run) -> tuple[str, str]:
    if writer := holder(run.folder):
        return "running", writer
    if run.finished:
        labels = judge_labels([run])
        return "finished", f"verdicts: {', '.join(labels)}" if labels else ""
    last = (read_lines(run.folder / FAILURES) or [None])[-1]
    # A memory that fails to observe leaves its shot committed.
    if last and last["shot"] >= len(run.records) - ("observe" not in _last_timings(run)):
        return "failed", f"shot {last['shot']}: {last['error'].splitlines()[0][:160]}"
    return "stopped", ""


def _last_timings(run: Run) -> dict[str, float]:
    return run.records[-1].timings if run.records else {}
