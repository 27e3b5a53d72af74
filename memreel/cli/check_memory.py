"""`memreel check-memory`"""

from collections.abc import Callable, Iterator, Sequence

from memreel.cli.console import Parser, suggest
from memreel.common.secrets import redact
from memreel.config.overrides import Axis, parse_words
from memreel.doctor.contracts import memory_checks

Checks = Callable[[Sequence[Axis], str | None], Iterator[tuple[str, str | None]]]


def main(arguments: Sequence[str]) -> int:
    return check("memory", memory_checks, arguments)


def check(part: str, checks: Checks, arguments: Sequence[str]) -> int:
    parser = Parser(f"memreel check-{part}", f"Test a {part}'s contract on a few synthetic shots.")
    parser.add_argument("settings", nargs="+", metavar=f"{part}=NAME|FILE.py:Class")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    options = parser.parse_intermixed_args(arguments)
    failures = 0
    for name, failure in checks(parse_words(options.settings), options.config_dir):
        line = f"FAIL  {name}: {failure}" if failure else f"ok    {name}"
        print(redact(line), flush=True)
        failures += failure is not None
    if not failures:
        suggest("rollout", *options.settings, "shots=12")
    return int(failures > 0)
