"""python -m benchmarks --film big_buck_bunny.mp4 --gold trackA/.../big_buck_bunny [NAME ...]"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed import generator_time, revisit, rollouts, selection, statistics_and_report
from benchmarks.speed.timing import Inputs

BENCHMARKS = {
    "selection": selection.selection,
    "search": selection.search,
    "growth": rollouts.growth,
    "bounded": rollouts.bounded,
    "sweep": rollouts.sweep,
    "resume": rollouts.resume,
    "idleness": generator_time.idleness,
    "concurrency": generator_time.concurrency,
    "concurrency_comfy": generator_time.concurrency_of_comfy,
    "reuse": generator_time.reuse,
    "planning": generator_time.planning,
    "bootstrap": statistics_and_report.bootstrapping,
    "start_up": statistics_and_report.start_up,
    "paper_size": statistics_and_report.paper_size,
    "fidelity": revisit.fidelity,
}
_NEED_THE_FILM = {"selection", "sweep"}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--film", type=Path)
parser.add_argument("--gold", type=Path)
options = parser.parse_args()
names = options.names or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"unknown benchmark {min(unknown)}")
if _NEED_THE_FILM & set(names) and not (options.film and options.gold):
    parser.error("selection and sweep need --film and --gold; docs/films.md says where to get them")
if "fidelity" in names and not options.film:
    parser.error("fidelity needs --film: any video of 1,800 frames or more")
for name in names:
    with tempfile.TemporaryDirectory() as scratch:
        for ratio in BENCHMARKS[name](Inputs(options.film, options.gold, Path(scratch))):
            print(ratio, flush=True)
