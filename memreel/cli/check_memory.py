"""`memreel check-memory`"""

from collections.abc import Sequence

from memreel.cli.console import Parser, suggest
from memreel.engine.checking import memory_checks


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel check-memory", "Test a memory policy's contract, in seconds.")
    parser.add_argument("settings", nargs="+", metavar="memory=NAME|FILE.py:Class")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    options = parser.parse_intermixed_args(arguments)
    failures = 0
    for name, failure in memory_checks(options.settings, options.config_dir):
        print(f"FAIL  {name}: {failure}" if failure else f"ok    {name}", flush=True)
        failures += failure is not None
    if not failures:
        suggest("rollout", *options.settings, "shots=12")
    return int(failures > 0)
